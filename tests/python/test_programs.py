import json
import os
import sys
from pathlib import Path

import pytest
from conftest import (
    ROOT,
    make_decay_table,
    run_json_command,
    run_process,
    write_quality_dataset,
    write_table,
)

import visfit

PROGRAM_TEMPLATE = """
import json, math, os, sys, time
print(os.getpid(), *sys.argv[1:], file=open("process_log", "a"), flush=True)
print("a banner")
for line in sys.stdin:
    request = json.loads(line)
    data = request["data"] if "data" in request else data
    a, b = request["parameters"]["a"], request["parameters"]["b"]
    response = {"values": [a * math.exp(-b * x) for x in data.get("x", [])]}
    %s
    print(json.dumps(response), flush=True)
"""
CURVE_OBJECTIVE = """kind = 'curve'
data = 'data.csv'
response = 'y'
[optimizer]
name = 'multistart'
starts = 6
"""
SCORES_OBJECTIVE = "kind = 'opinion-scores'\ndata = '../scores.csv'\n[optimizer]\nmax_gradients = 1"


def write_study(
    statement="pass", arguments=(), inputs=("x",), objective=CURVE_OBJECTIVE, command=None
):
    """Writes study/s.toml and its external model, which runs `statement` before each response."""
    os.makedirs("study", exist_ok=True)
    write_table("study/data.csv", make_decay_table())
    Path("study/model.py").write_text(PROGRAM_TEMPLATE % statement)
    Path("study/s.toml").write_text(
        f"[[model]]\nname = 'program'\ninputs = {json.dumps(inputs)}\ntimeout = 1.5\n"
        f"command = {json.dumps(command or [sys.executable, 'model.py', *arguments])}\n"
        "[model.parameters]\na = { start = 1 }\nb = { start = 1, min = 0, max = 5 }\n"
        f"[[objective]]\n{objective}"
    )


def fit_program_study():
    return run_json_command("fit", "study/s.toml", "--allow-programs")["fits"][0]


def get_parameter_value(fit, name="b"):
    return fit["parameters"][name]["value"]


def test_octave_program_matches_equivalent_formula():
    example = ROOT / "examples/program/octave.toml"
    text = example.read_text()
    formula = "[[model]]\nname = 'formula'\n"
    formula += "formula = 'gain * 2^(-(2 * log2(frequency / peak) / octaves)^2)'\n"
    Path("s.toml").write_text(formula + text[text.index("[model.parameters]") :])
    expected = run_json_command("fit", "s.toml", "--data-dir", example.parent)["fits"][0]
    actual = run_json_command("fit", example, "--allow-programs")["fits"][0]
    assert actual["verdict"]["model"] == expected["verdict"]["model"]
    for name, parameter in expected["parameters"].items():
        assert get_parameter_value(actual, name) == pytest.approx(parameter["value"], rel=1e-6)
        assert actual["parameters"][name]["error"] == pytest.approx(parameter["error"], rel=1e-5)


def test_program_requires_allow_programs_flag():
    write_study()
    for arguments in (["fit"], ["evaluate"], ["explore"], ["predict", "a.png", "b.png"]):
        process = run_process(arguments[0], "study/s.toml", *arguments[1:])
        assert process.returncode == 2
        assert "--allow-programs" in process.stderr
    with pytest.raises(visfit.InputError, match="allow-programs"):
        visfit.fit("study/s.toml")
    assert not os.path.exists("study/process_log")
    assert visfit.fit("study/s.toml", allow_programs=True).values["b"] == get_parameter_value(
        fit_program_study()
    )


def test_single_process_receives_verbatim_arguments_and_exits_with_run():
    write_study(arguments=["$HOME; touch x", "*"])
    assert get_parameter_value(fit_program_study()) == pytest.approx(0.7, rel=0.05)
    process_id, arguments = Path("study/process_log").read_text().split(" ", 1)
    assert arguments == "$HOME; touch x *\n"
    assert not os.path.exists(f"/proc/{process_id}")


@pytest.mark.parametrize(
    "failure", ["os.abort()", "time.sleep(600)", "response['values'] = math.nan"]
)
def test_crash_or_timeout_is_a_failed_evaluation(failure):
    write_study()
    expected = fit_program_study()
    write_study(f"if b > 3.5: {failure}")
    fit = fit_program_study()
    assert fit["search"]["failures"] > 0
    assert get_parameter_value(fit) == pytest.approx(get_parameter_value(expected), rel=1e-6)
    for line in Path("study/process_log").read_text().split():
        assert not os.path.exists(f"/proc/{line}")


@pytest.mark.parametrize(
    "statement",
    [
        "response['values'] = [float('%g' % v) for v in response['values']]",
        "response['derivatives'] = {'a': [v / a for v in response['values']]}",
    ],
)
def test_low_precision_or_partial_jacobian_preserves_fit(statement):
    write_study()
    expected = fit_program_study()["parameters"]["b"]
    write_study(statement)
    actual = fit_program_study()["parameters"]["b"]
    assert actual["value"] == pytest.approx(expected["value"], abs=expected["error"] / 20)
    assert actual["error"] == pytest.approx(expected["error"], rel=0.01)


def test_program_receives_images_and_prediction_requires_allow_programs():
    write_quality_dataset(2, 3, 16)
    statement = (
        "response['values'] = (1 + b) * sum(math.dist(*rows) "
        "for rows in zip(data['reference'], data['distorted']))"
    )
    write_study(statement, inputs=["reference", "distorted"], objective=SCORES_OBJECTIVE)
    objective = fit_program_study()["objectives"][0]
    assert objective["statistics"]["spearman"] > 0.8
    Path("study/exported.toml").write_text(run_process("report", "s.h5", "--format", "toml").stdout)
    reevaluated_result = run_json_command("evaluate", "study/exported.toml", "--allow-programs")
    assert reevaluated_result["fits"][0]["objectives"][0]["rows"] == objective["rows"]
    assert run_process("predict", "s.h5", "0_0.ppm", "0_1.ppm").returncode == 2
    predicted = run_json_command("predict", "s.h5", "0_0.ppm", "0_1.ppm", "--allow-programs")
    assert predicted["predictions"][0]["distance"] == objective["rows"][0]["distance"]
    Path("study/model.py").write_text(PROGRAM_TEMPLATE % statement.replace("1 + b", "5 + b"))
    process = run_process("predict", "s.h5", "0_0.ppm", "0_1.ppm", "--allow-programs")
    assert process.returncode == 2
    assert "model.py has changed" in process.stderr


@pytest.mark.parametrize(
    ("study_options", "message"),
    [
        ({"command": ["no-such-program"]}, "'no-such-program' cannot be started"),
        ({"command": ["python3 model.py"]}, "each argument as a separate list item"),
        ({"command": ["true"]}, "each time exited or timed out"),
        ({"statement": "response['values'] = 'many'"}, "cannot parse the program's response"),
        ({"statement": "response['values'] = [1, 2]"}, "returned 2 values, where 40 were expected"),
    ],
)
def test_invalid_program_is_rejected(study_options, message):
    write_study(**study_options)
    process = run_process("fit", "study/s.toml", "--allow-programs")
    assert process.returncode == 2
    assert message in process.stderr
