"""A result stores each fitted model as an object, which `predict` and the TOML report use."""

import functools
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import run_json_command, run_process, write_quality_dataset

import visfit

OBJECTIVE = "[[objective]]\nkind = 'opinion-scores'\ndata = 'scores.csv'\n"
THRESHOLDS_OBJECTIVE = (
    "[[objective]]\nkind = 'thresholds'\ndata = 'builtin:modelfest'\nrole = 'test'\n"
)


@pytest.fixture(autouse=True)
def write_images(use_temporary_directory):
    write_quality_dataset()


def expect_stored_predictions(source, fits):
    for fit in fits:
        predictions = run_json_command("predict", source, "scores.csv", "--model", fit["label"])
        for prediction, row in zip(
            predictions["predictions"], fit["objectives"][0]["rows"], strict=True
        ):
            assert prediction["distance"] == pytest.approx(row["distance"], rel=1e-5)
            assert prediction["score"] == pytest.approx(row["predicted"], rel=1e-5)


def test_result_with_model_subset_predicts_with_matching_models():
    Path("s.toml").write_text(
        "[[model]]\nname = 'psnr'\n[[model]]\nname = 'ssim'\n[[model]]\nname = 'gmsd'\n"
        + OBJECTIVE
        + "[[explore]]\nmethod = 'profile'\nmodels = ['gmsd', 'ssim']\n"
    )
    fits = run_json_command("explore", "s.toml")["fits"]
    assert [fit["model"] for fit in fits] == ["ssim", "gmsd"]
    assert run_process("report", "s.h5", "--out", "fitted.toml").returncode == 0
    for source in ("s.h5", "fitted.toml"):
        expect_stored_predictions(source, fits)


def test_prediction_needs_only_the_stored_object():
    Path("s.toml").write_text(
        "[[model]]\nname = 'cascade'\nchannels = 'opponent'\nstages = ['contrast', 'csf']\n"
        + OBJECTIVE
        + "display = 'gamma'\ngamma = 1.8\nblack_luminance = 2\n[optimizer]\nmax_gradients = 1\n"
    )
    fits = run_json_command("fit", "s.toml")["fits"]
    shutil.copy("s.h5", "stripped.h5")
    with h5py.File("stripped.h5", "r+") as file:
        file.attrs["study_text"] = ""
        options = file["fits/0/fitted_model/options"]
        stored_text = dict(zip(options["key"].asstr(), options["text"].asstr(), strict=True))
    assert stored_text["cortex"] == "divisive-normalization"  # The default is resolved.
    expect_stored_predictions("stripped.h5", fits)


@pytest.mark.parametrize(
    ("parameters", "objectives", "message"),
    [
        ("unknown = { start = 1 }", OBJECTIVE, "unknown parameter 'unknown'"),
        ("criterion = { start = 1 }", OBJECTIVE, "unknown parameter 'criterion'"),
        ("'scores.power' = { start = 1 }", OBJECTIVE, "unknown parameter 'scores.power'"),
        (
            "'scores.k1' = { fixed = 1 }",
            OBJECTIVE + THRESHOLDS_OBJECTIVE,
            "unknown parameter 'scores.k1'",
        ),
        ("k1 = { fixed = -1 }", OBJECTIVE, "'k1'"),
        ("power = { start = 7 }", OBJECTIVE, "the start of 'power' must be in"),
        ("k1 = { tie = 'k2' }\nk2 = { tie = 'k1' }", OBJECTIVE, "cyclic ties"),
    ],
)
def test_all_commands_report_the_same_parameter_error(parameters, objectives, message):
    Path("s.toml").write_text(
        f"[[model]]\nname = 'ssim'\n[model.parameters]\n{parameters}\n{objectives}"
    )
    expected = run_process("fit", "s.toml", "--quiet").stderr
    assert message in expected
    for arguments in (["evaluate", "s.toml", "--quiet"], ["predict", "s.toml", "scores.csv"]):
        process = run_process(*arguments)
        assert (process.returncode, process.stderr) == (2, expected)


def test_tie_to_an_unset_objective_parameter_uses_its_declared_start():
    Path("s.toml").write_text(
        "[[model]]\nname = 'ssim'\nparameters.k2.tie = 'power / 4'\n" + OBJECTIVE
    )
    rows = run_json_command("evaluate", "s.toml")["fits"][0]["objectives"][0]["rows"]
    predictions = run_json_command("predict", "s.toml", "scores.csv")["predictions"]
    assert [item["distance"] for item in predictions] == pytest.approx(
        [row["distance"] for row in rows], rel=1e-5
    )


def test_movies_validates_parameters():
    Path("s.toml").write_text(
        "[[model]]\nname = 'weiss'\nparameters.unknown.start = 1\n[[objective]]\nkind = 'motion'\n"
    )
    process = run_process("movies", "s.toml")
    assert process.returncode == 2
    assert "unknown parameter 'unknown'" in process.stderr


SCALE = 1.0


class ScaledDistance:
    def __init__(self, scale):
        self.scale = scale

    def __call__(self, reference, distorted):
        return compute_distance(reference, distorted, self.scale)


def compute_distance(reference, distorted, scale):
    return scale * np.abs(reference - distorted).mean()


def make_closure(scale):
    return lambda reference, distorted: compute_distance(reference, distorted, scale)


def make_partial(scale):
    return functools.partial(compute_distance, scale=scale)


def make_function_with_global(scale):
    globals()["SCALE"] = scale
    return lambda reference, distorted: compute_distance(reference, distorted, SCALE)


def make_function_with_call_log(scale):
    calls = []

    def compute_and_log(reference, distorted):
        calls.append(None)
        return compute_distance(reference, distorted, scale)

    return compute_and_log


@pytest.mark.parametrize(
    "make_function",
    [
        make_closure,
        make_partial,
        ScaledDistance,
        make_function_with_global,
        make_function_with_call_log,
    ],
)
def test_python_model_with_other_state_is_neither_resumed_nor_used(make_function):
    def make_model(scale):
        return visfit.Model(make_function(scale), {}, name="m")

    fitted_model = make_model(1.0)
    expected = visfit.fit(model=fitted_model, data="scores.csv", out="r").rows["predicted"]
    for model in (fitted_model, make_model(1.0)):
        scores = visfit.predict("scores.csv", fitted="r.h5", models=[model])["score"]
        assert list(scores) == pytest.approx(list(expected))
    message = "the state of the Python model m has changed"
    with pytest.raises(visfit.InputError, match=message):
        visfit.fit(model=make_model(2.0), data="scores.csv", out="r", resume=True)
    with pytest.raises(visfit.InputError, match=message):
        visfit.predict("scores.csv", fitted="r.h5", models=[make_model(2.0)])
