"""Wraps a Python function as a model."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import tomli_w
from numpy.typing import NDArray

from visfit._core import InputError, SharedArray
from visfit._data import to_array
from visfit._state import compute_state_checksums, get_source
from visfit._toml import to_toml_table

Function = Callable[..., Any]
Declaration = float | Mapping[str, Any]


def _to_float_array(value: Any) -> NDArray[np.float64]:
    array = to_array(value)
    if array.dtype.kind == "c":
        array = np.where(array.imag == 0, array.real, np.nan)
    return np.ascontiguousarray(array, np.float64)


class Model:
    """A function of parameters and inputs, which are all passed by keyword.

    Each item of `parameters` is an initial value, or a dict with the keys of `[model.parameters]`.
    Any other argument without a default is an input: a data column or an image. `jacobian` takes
    the same arguments, and returns derivatives by parameter name, or one column per parameter.
    """

    def __init__(
        self,
        function: Function,
        parameters: Mapping[str, Declaration],
        *,
        jacobian: Function | None = None,
        name: str | None = None,
        inputs: Sequence[str] | None = None,
    ) -> None:
        self.function = function
        self.jacobian = jacobian
        self.name = name or getattr(function, "__name__", "model").strip("<>")
        self.parameters = {
            key: dict(declaration) if isinstance(declaration, Mapping) else {"start": declaration}
            for key, declaration in parameters.items()
        }
        self.inputs = list(inputs) if inputs is not None else self._infer_input_names()
        self._parameter_table = to_toml_table(self.parameters)
        self._frozen_checksums: dict[str, int | None] = {}

    def _infer_input_names(self) -> list[str]:
        arguments = inspect.signature(getattr(self.function, "forward", self.function)).parameters
        accepts_any_keyword = any(
            argument.kind is argument.VAR_KEYWORD for argument in arguments.values()
        )
        for name in self.parameters:
            if name not in arguments and not accepts_any_keyword:
                raise InputError(
                    f"the model '{self.name}' has no argument for the parameter '{name}'"
                )
        return [
            name
            for name, argument in arguments.items()
            if name not in self.parameters
            and argument.default is argument.empty
            and argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)
        ]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def with_jacobian(self, jacobian: Function) -> Function:
        """Set the Jacobian, as a decorator."""
        self.jacobian = jacobian
        return jacobian

    @property
    def _code(self) -> str:
        """The parameter table and the source code, by which the C++ module detects a change."""
        declaration = tomli_w.dumps(self._parameter_table)
        return declaration + get_source(self.function) + get_source(self.jacobian)

    def _compute_checksums(self) -> dict[str, int]:
        checksums = compute_state_checksums({"function": self.function, "jacobian": self.jacobian})
        merged_checksums = {**checksums, **self._frozen_checksums}
        return {
            name: checksum for name, checksum in merged_checksums.items() if checksum is not None
        }

    @contextmanager
    def _track_state(self) -> Iterator[None]:
        """Set `_state`, the checksums that the C++ module stores in the result, for one run.

        A value that changes during the run, such as a cache or a counter, is not a setting of the
        model, so it keeps its earlier checksum from then on.
        """
        initial_checksums = self._compute_checksums()
        self._state = repr(sorted(initial_checksums.items())) if initial_checksums else ""
        try:
            yield
        finally:
            final_checksums = self._compute_checksums()
            for name in initial_checksums.keys() | final_checksums.keys():
                if initial_checksums.get(name) != final_checksums.get(name):
                    self._frozen_checksums[name] = initial_checksums.get(name)

    def _evaluate_request(
        self, inputs: dict[str, Any], parameters: dict[str, Any], needs_jacobian: bool
    ) -> tuple[NDArray[np.float64], dict[str, NDArray[np.float64]]]:
        """Return the values and the Jacobian columns by name. The C++ module calls this."""
        arguments = {
            name: np.asarray(value) if isinstance(value, SharedArray | list) else value
            for name, value in inputs.items()
        } | parameters
        try:
            with np.errstate(all="ignore"):
                values = self.function(**arguments)
                if values is None:
                    raise InputError(f"the model '{self.name}' returned None")
                jacobian = self.jacobian(**arguments) if needs_jacobian and self.jacobian else {}
            return _to_float_array(values), self._split_jacobian(jacobian)
        except (ArithmeticError, np.linalg.LinAlgError):
            return np.full(1, np.nan), {}
        except Exception as error:
            error.add_note(f"in the model '{self.name}', at {parameters}")
            raise

    def _split_jacobian(self, jacobian: Any) -> dict[str, NDArray[np.float64]]:
        if isinstance(jacobian, Mapping):
            return {name: _to_float_array(column) for name, column in jacobian.items()}
        # jax.jacfwd and torch.func.jacfwd return a tuple with one item per parameter.
        columns = jacobian if isinstance(jacobian, tuple) else _to_float_array(jacobian).T
        if len(columns) != len(self.parameters):
            raise InputError(
                f"the Jacobian of '{self.name}' has {len(columns)} columns, "
                f"expected {len(self.parameters)}, one per parameter"
            )
        return {
            name: _to_float_array(column)
            for name, column in zip(self.parameters, columns, strict=True)
        }


@contextmanager
def track_states(models: Sequence[Model]) -> Iterator[None]:
    """Track the state of `models` during a call of the C++ module that receives them."""
    with ExitStack() as stack:
        for user_model in models:
            stack.enter_context(user_model._track_state())
        yield


def model(**parameters: Declaration) -> Callable[[Function], Model]:
    """Return a decorator that wraps a function in a `Model` with `parameters`."""
    return lambda function: Model(function, parameters)
