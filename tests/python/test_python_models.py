import _thread
import math
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, make_decay_table, write_quality_dataset

import visfit

CURVE_OBJECTIVE = {"kind": "curve", "data": make_decay_table(600), "response": "y", "error": "sd"}
DECAY_PARAMETERS = {"a": 1, "b": {"start": 1, "min": 0, "max": 5}}


def evaluate_decay(x, a, b):
    return a * np.exp(-b * x)


def compute_decay_jacobian(x, a, b):
    return np.column_stack([np.exp(-b * x), -a * x * np.exp(-b * x)])


def fit_model(model, objective=CURVE_OBJECTIVE, **extra_keys):
    return visfit.fit({"model": model, "objective": objective, **extra_keys}, quiet=True)


def make_formula_model(text, parameters):
    return {
        "name": "formula",
        "formula": text,
        "parameters": visfit.Model(dict, parameters, inputs=[]).parameters,
    }


def assert_results_close(actual, expected, tolerance):
    assert actual.verdict == expected.verdict
    assert list(actual.parameters.state) == list(expected.parameters.state)
    np.testing.assert_allclose(actual.parameters.value, expected.parameters.value, rtol=tolerance)
    np.testing.assert_allclose(
        actual.parameters.error, expected.parameters.error, rtol=10 * tolerance
    )


@pytest.mark.parametrize(
    "jacobian",
    [
        None,
        compute_decay_jacobian,
        lambda **v: tuple(compute_decay_jacobian(**v).T),
        lambda x, a, b: {"a": np.exp(-b * x)},
    ],
)
def test_function_matches_equivalent_formula(jacobian):
    assert_results_close(
        fit_model(visfit.Model(evaluate_decay, DECAY_PARAMETERS, jacobian=jacobian)),
        fit_model(make_formula_model("a * exp(-b * x)", DECAY_PARAMETERS)),
        1e-6,
    )


@pytest.mark.parametrize(
    "single_precision_decay",
    [
        lambda x, a, b: evaluate_decay(x, a, b).astype(np.float32),
        lambda x, a, b: evaluate_decay(x, float(np.float32(a)), float(np.float32(b))),
    ],
)
def test_single_precision_model_converges(single_precision_decay):
    result = fit_model(visfit.Model(single_precision_decay, DECAY_PARAMETERS))
    assert result.json["fits"][0]["search"]["ending"] == "converged"
    assert_results_close(
        result, fit_model(make_formula_model("a * exp(-b * x)", DECAY_PARAMETERS)), 1e-4
    )


def test_finite_differences_detect_unidentifiable_parameters():
    result = fit_model(
        visfit.Model(lambda x, a, c, b: evaluate_decay(x, a * c, b), {"c": 2, **DECAY_PARAMETERS})
    )
    assert list(result.parameters.state) == ["unidentified", "unidentified", "free"]


def test_model_receives_all_rows_and_values_within_bounds():
    received_values = []

    @visfit.model(**DECAY_PARAMETERS)
    def recording_decay(x, a, b):
        received_values.append(b)
        return evaluate_decay(x, a, b) * np.ones(600)  # Fails for a plot grid, whose size differs.

    result = fit_model(
        {"name": recording_decay, "parameters": {"b": {"start": 0.8, "min": 0.8, "max": 0.9}}}
    )
    assert result.values["b"] == 0.8
    assert all(0.8 <= b <= 0.9 for b in received_values)


def test_supports_text_inputs_and_integer_choice_and_per_level_parameters():
    @visfit.model(
        gain=1, n={"integer": True, "min": 1, "max": 4}, shape={"choices": ["flat", "power"]}
    )
    def power_law(x, group, gain, n, shape):
        assert isinstance(n, int) and len(set(group)) == 1
        return gain * (x**n if shape == "power" else 1)

    x = np.tile(np.arange(1.0, 9), 2)
    data = {"x": x, "group": np.repeat(["A", "B"], 8), "y": np.repeat([2, 5], 8) * x**3}
    result = fit_model(
        {"name": power_law, "parameters": {"gain": {"per": "group"}}},
        {"kind": "curve", "data": data, "response": "y"},
    )
    assert result.values == pytest.approx({"gain[A]": 2, "gain[B]": 5, "n": 3, "shape": "power"})


def test_model_overrides_builtin_model_with_same_name():
    assert set(
        fit_model(visfit.Model(evaluate_decay, DECAY_PARAMETERS, name="Sigmoid")).values
    ) == {
        "a",
        "b",
    }


def test_transducer_and_psychometric_function_match_formulas():
    parameters = {
        "z": {"start": 0.02, "min": 1e-3, "max": 1, "scale": "log"},
        "q": {"start": 2, "min": 1.5, "max": 2.3},
    }
    mask_contrasts = [0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32]
    data = {
        "mask_contrast": mask_contrasts,
        "threshold_db": [-40, -45, -46, -44, -41, -37, -34, -30],
        "error_db": 1,
    }
    masking_objective = {"kind": "masking", "data": data, "mask_unit": "fraction"}
    local_optimizer = {"optimizer": {"name": "levenberg-marquardt"}}
    response = visfit.Model(
        lambda contrast, z, q: 30 * contrast**2.4 / (z**q + contrast**q), parameters
    )
    assert_results_close(
        fit_model(response, masking_objective, **local_optimizer),
        fit_model(
            make_formula_model("30 * contrast^2.4 / (z^q + contrast^q)", parameters),
            masking_objective,
            **local_optimizer,
        ),
        1e-4,
    )

    data = {
        "level": [0.005, 0.01, 0.02, 0.04, 0.08],
        "correct": [52, 61, 80, 96, 98],
        "trials": 100,
    }
    trials = {"kind": "psychometric", "data": data}
    weibull = visfit.Model(lambda level, z, q: 1 - np.exp(-((level / z) ** q)), parameters)
    assert_results_close(
        fit_model(weibull, trials, **local_optimizer),
        fit_model(
            make_formula_model("1 - exp(-(level / z)^q)", parameters), trials, **local_optimizer
        ),
        1e-4,
    )


def test_image_model_matches_builtin_psnr():
    @visfit.model()
    def luma(reference_rgb, distorted_rgb, pixels_per_degree):
        assert pixels_per_degree == 40
        return np.sqrt(np.mean(((reference_rgb - distorted_rgb) @ [0.299, 0.587, 0.114]) ** 2))

    scores = {"kind": "opinion-scores", "data": write_quality_dataset(), "pixels_per_degree": 40}
    result = fit_model([luma, "psnr"], scores)
    actual, expected = (rows.distance for _, rows in result.rows.groupby("model"))
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
    assert (
        visfit.predict("0_0.ppm", "0_1.ppm", fitted=result, model="luma").distance[0] == actual[0]
    )
    with pytest.raises(visfit.InputError, match="no difference map"):
        visfit.difference_map("0_0.ppm", "0_1.ppm", fitted=result, model="luma")


def test_image_threshold_gradient_matches_closed_form():
    exponent = {"beta": {"start": 2.5, "min": 1, "max": 6}}

    def compute_minkowski_norm(contrast, beta):
        return np.mean(np.abs(contrast.astype(float)) ** beta) ** (1 / beta)

    pair_model = visfit.Model(
        lambda reference, distorted, beta: compute_minkowski_norm(distorted / reference - 1, beta),
        exponent,
        name="pair",
    )
    pattern_model = visfit.Model(
        lambda pattern, beta: compute_minkowski_norm(pattern, beta) / 0.01, exponent, name="pattern"
    )
    data = {"frequency": [2, 4, 8], "sigma": 0.25, "threshold_db": [-40, -38, -30]}
    result = visfit.evaluate(
        {"model": [pair_model, pattern_model], "objective": {"kind": "thresholds", "data": data}},
        gradient=True,
    )
    pair_gradient, pattern_gradient = result.parameters.query("parameter == 'beta'").gradient
    assert pair_gradient == pytest.approx(pattern_gradient, rel=3e-3)
    assert result.verdicts.cost[0] == pytest.approx(result.verdicts.cost[1], rel=1e-3)


def test_study_file_explores_named_python_model():
    text = (ROOT / "examples/program/octave.toml").read_text()
    objective = text[text.index("[[objective]]") :]
    Path("s.toml").write_text(
        f"[[model]]\nname = 'csf'\n{objective}[[explore]]\nmethod = 'profile'"
    )
    csf = visfit.Model(
        lambda frequency, gain, fall: gain * np.exp(-frequency / fall),
        {"gain": 100, "fall": 5},
        name="csf",
    )
    result = visfit.explore("s.toml", models=[csf], data_dir=ROOT / "examples/program")
    lower, upper = result.json["fits"][0]["explorations"][0]["intervals"]["fall"]
    assert lower < result.values["fall"] < upper


def test_arithmetic_error_fails_evaluation_and_other_exceptions_propagate():
    def overflowing_decay(x, a, b):
        return evaluate_decay(x, a, b) if b < 2 else math.exp(1e9)

    result = fit_model(
        visfit.Model(overflowing_decay, DECAY_PARAMETERS),
        optimizer={"name": "multistart", "starts": 8},
    )
    assert result.json["fits"][0]["search"]["failures"] > 0
    assert result.values["b"] == pytest.approx(0.7, rel=0.02)
    with pytest.raises(KeyError) as raised:
        fit_model(
            visfit.Model(
                lambda x, a, b: {}["missing_key"] if b < 0.9 else evaluate_decay(x, a, b),
                DECAY_PARAMETERS,
            )
        )
    assert "in the model 'lambda', at {'a':" in raised.value.__notes__[0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, a, b: x[:3], "returned 3 values, where 600 were expected"),
        (lambda x, a, b: [], "returned 0 values"),
        (lambda x, a, b: None, "returned None"),
        (lambda z, a, b: z, "'z' is neither a parameter of the model 'lambda' nor a column"),
        (lambda x, a: x, "no argument for the parameter 'b'"),
        (lambda reference, distorted, a, b: 1, "does not provide with its inputs"),
    ],
)
def test_invalid_model_raises_descriptive_error(function, message):
    with pytest.raises(visfit.InputError, match=message):
        fit_model(visfit.Model(function, DECAY_PARAMETERS))


def test_second_sigint_interrupts_blocked_model():
    def blocking_model(x, a, b):
        while True:
            _thread.interrupt_main()
            time.sleep(0.2)

    with pytest.raises(KeyboardInterrupt):
        fit_model(visfit.Model(blocking_model, DECAY_PARAMETERS))


def test_resume_rejects_changed_function():
    visfit.fit(
        {
            "model": visfit.Model(evaluate_decay, DECAY_PARAMETERS, name="m"),
            "objective": CURVE_OBJECTIVE,
        },
        out="run",
    )
    with pytest.raises(visfit.InputError, match="the Python model m has changed"):
        visfit.fit(
            {
                "model": visfit.Model(lambda x, a, b: a + b * x, DECAY_PARAMETERS, name="m"),
                "objective": CURVE_OBJECTIVE,
            },
            out="run",
            resume=True,
        )
