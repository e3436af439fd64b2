"""Benchmarks of continuation against AUTO-07p, and of a regime sweep against integration."""

import json
import re
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from speed.benchmark import ROOT, Array, Benchmark, Json, Peer, get_first_exploration, write_study


def generate_auto_source(rates: list[str], jacobian: str) -> str:
    """Return AUTO's Fortran source for du/dt = `rates`, with the initial state u = 0.

    `jacobian` is the Fortran code that sets the analytic derivatives DFDU and DFDP.
    """
    body = "\n".join(f"F({i}) = {rate}" for i, rate in enumerate(rates, 1))
    body = re.sub(r"\bp\b", "PAR(1)", re.sub(r"u(\d+)", r"U(\1)", body))
    empty_subroutines = "".join(
        f"SUBROUTINE {name}\nEND\n" for name in ("BCND", "ICND", "FOPT", "PVLS")
    )
    return (
        "SUBROUTINE FUNC(NDIM,U,ICP,PAR,IJAC,F,DFDU,DFDP)\nIMPLICIT DOUBLE PRECISION (A-H,O-Z)\n"
        f"DIMENSION U(NDIM),PAR(*),F(NDIM),DFDU(NDIM,NDIM),DFDP(NDIM,*)\n{body}\n"
        f"IF (IJAC == 0) RETURN\nDFDU = 0\n{jacobian}\nEND\n"
        "SUBROUTINE STPNT(NDIM,U,PAR,T)\nDOUBLE PRECISION U(NDIM),PAR(*),T\n"
        "U = 0\nPAR(1) = 0\nEND\n"
    ) + empty_subroutines


def write_continuation_inputs(
    rates: list[str], jacobian: str, max_parameter_value: float, auto_constants: str
) -> None:
    """Write the study, and compile AUTO's program so that only its execution is timed."""
    write_study(
        {"name": "equations", "rates": {f"u{i}": rate for i, rate in enumerate(rates, 1)}},
        explore=[
            {"method": "continuation", "parameter": "p", "from": 0, "to": max_parameter_value}
        ],
    )
    Path("model.f90").write_text(generate_auto_source(rates, jacobian))
    Path("c.model").write_text(
        f"NDIM={len(rates)}, IPS=1, IRS=0, ILP=1, ICP=[1], ISP=2, ISW=1, JAC=1, NMX=2000, "
        "NPR=2000, MXBF=0, IID=0, ITMX=8, ITNW=5, NWTN=3, IADS=1, EPSL=1e-7, EPSU=1e-7, "
        f"EPSS=1e-5, DS=0.01, DSMIN=1e-6, {auto_constants}\n"
    )
    Path("run.auto").write_text("run('model')\n")
    subprocess.check_output(["auto-07p", "run.auto"])


def find_first_fold_with_auto() -> float:
    output = subprocess.check_output(["./model.exe"], input=Path("c.model").read_text(), text=True)
    return float(re.findall(r"LP +\d+ +(\S+)", output)[0])


def get_first_fold(result: Json) -> float:
    return float(
        next(p["value"] for p in get_first_exploration(result)["points"] if p["kind"] == "fold")
    )


def simulate_regime(parameter_values: dict[str, float], seed: int) -> dict[str, bool]:
    """Classify the regime of a 16-cell shunting network with `parameter_values`.

    LSODA runs twice for 10^7 time constants from each initial state, each time after a random
    perturbation of at most 1e-6.
    """
    from scipy import integrate

    cell_indices = np.arange(16)
    distances = abs(cell_indices[:, None] - cell_indices)
    kernels = [
        np.exp(
            -(np.minimum(distances, 16 - distances) ** 2) / 2 / parameter_values[f"sigma_{k}"] ** 2
        )
        for k in "ei"
    ]
    excitation, inhibition = (
        parameter_values[f"d_{k}"] * kernel / kernel.sum(1)
        for k, kernel in zip("ei", kernels, strict=True)
    )
    generator = np.random.default_rng(seed)

    def compute_rates(x: Array, _: float) -> Array:
        return -x + (1 - x) * (0.01 + excitation @ x**2) - x * (inhibition @ x**2)

    def integrate_to_attractor(x: Array) -> Array:
        for _ in range(2):
            x = x + 1e-6 * generator.random(16)
            x = integrate.odeint(compute_rates, x, [0, 1e7], rtol=1e-8, atol=1e-10, mxstep=100_000)[
                -1
            ]
        return x

    pattern = sum(
        height * np.exp(-((cell_indices - position) ** 2) / 2)
        for height, position in [(0.8, 4), (0.6, 12)]
    )
    initial_states = [pattern, 0 * pattern, np.ones(16), *generator.random((6, 16))]
    initial_states += [1.0 * (np.roll(cell_indices, width) < width) for width in range(1, 9)]
    final_states = np.array(
        [integrate_to_attractor(initial_state) for initial_state in initial_states]
    )
    final_state = final_states[0]
    is_active = final_state > (final_state.max() + final_state.min()) / 2
    has_peak = final_state.max() >= 0.08 and final_state.min() <= final_state.max() / 2
    state_norm, pattern_norm = np.linalg.norm(final_state), np.linalg.norm(pattern)
    return {
        "one_stable_state": np.ptp(final_states, axis=0).max() < 1e-4,
        "oscillation": max(abs(compute_rates(x, 0)).max() for x in final_states) > 1e-5,
        "winner_take_all": has_peak
        and is_active[4]
        and (is_active & ~np.roll(is_active, 1)).sum() == 1,
        "stores_pattern": bool(
            final_state @ pattern >= 0.9 * state_norm * pattern_norm
            and state_norm >= 0.2 * pattern_norm
        ),
    }


def write_sweep_inputs() -> None:
    """Write the study, and the points of visfit's sweep as input for the peer."""
    example = (ROOT / "examples/shunting-regimes.toml").read_text()
    # Keep only the first exploration.
    study = "[[explore]]".join(example.split("[[explore]]")[:2])
    Path("study.toml").write_text(study.replace("points = 1024", "points = 100"))
    command = [str(ROOT / "build/visfit"), "explore", "study.toml", "--json", "--quiet"]
    Path("points.json").write_bytes(subprocess.check_output(command))


def count_scipy_agreements() -> float:
    """Return the number of sweep points at which SciPy and visfit find the same regime."""
    points = get_first_exploration(json.loads(Path("points.json").read_text()))["points"]
    return sum(
        all(
            point["statistics"][name] == expected
            for name, expected in simulate_regime(point["parameters"], seed).items()
        )
        for seed, point in enumerate(points)
    )


def list_benchmarks() -> Iterator[Benchmark]:
    """Yield the continuation and sweep benchmarks."""
    auto_peers = (Peer("AUTO", find_first_fold_with_auto, get_first_fold),)
    write_reaction_inputs = partial(
        write_continuation_inputs,
        ["-u1 + p * (1 - u1) * exp(u2)", "-3 * u2 + 14 * p * (1 - u1) * exp(u2)"],
        "DFDP(1:2,1) = (/1, 14/) * (1 - U(1)) * EXP(U(2))\n"
        "DFDU(:,1) = (/-1, 0/) - (/1, 14/) * PAR(1) * EXP(U(2))\n"
        "DFDU(:,2) = (/0, -3/) + PAR(1) * DFDP(1:2,1)",
        0.2,
        # The maximum step DSMAX is that of AUTO's demo `ab` (an A -> B reaction).
        "DSMAX=0.05, UZSTOP={1: 0.2}",
    )
    yield Benchmark(
        "continuation, equations, 2 variables",
        "explore study.toml",
        write_reaction_inputs,
        auto_peers,
    )
    u = ["0", *(f"u{i}" for i in range(1, 200)), "0"]
    write_bratu_inputs = partial(
        write_continuation_inputs,
        [
            f"40000 * ({u[i - 1]} - 2 * {u[i]} + {u[i + 1]}) + p * exp({u[i]})"
            for i in range(1, 200)
        ],
        "DO I = 1, NDIM\nDFDP(I,1) = EXP(U(I))\nDFDU(I,I) = PAR(1) * EXP(U(I)) - 80000\n"
        "IF (I > 1) DFDU(I,I-1) = 40000\nIF (I < NDIM) DFDU(I,I+1) = 40000\nEND DO",
        4,
        # The maximum step DSMAX gives the same step count as visfit.
        "DSMAX=2, UZSTOP={1: -1}, RL0=-1, A1=170",
    )
    yield Benchmark(
        "continuation, equations, 199 variables",
        "explore study.toml",
        write_bratu_inputs,
        auto_peers,
    )
    scipy_peer = Peer(
        "SciPy", count_scipy_agreements, lambda result: len(get_first_exploration(result)["points"])
    )
    yield Benchmark(
        "sweep, shunting-network, 100 points",
        "explore study.toml",
        write_sweep_inputs,
        (scipy_peer,),
    )
