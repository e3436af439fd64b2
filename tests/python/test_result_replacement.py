"""Without --force, no command overwrites results that it does not recompute."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import (
    PROGRAM,
    make_decay_table,
    remove_timings,
    run_json_command,
    run_process,
    write_quality_dataset,
    write_table,
)

import visfit

MODEL = """
[[model]]
name = 'formula'
label = '%s'
formula = 'a * exp(-b * x)'
parameters = { a = { start = 1 }, b = { start = 1, min = 0, max = 5 } }
"""
OBJECTIVE = "[[objective]]\nkind = 'curve'\ndata = 'data.csv'\nresponse = 'y'\nerror = 'sd'\n"
STUDY = MODEL % "decay" + OBJECTIVE + "[[explore]]\nmethod = 'profile'\n"


@pytest.fixture(autouse=True)
def write_study(use_temporary_directory):
    write_table("data.csv", make_decay_table())
    Path("s.toml").write_text(STUDY)


def read_result(path):
    return remove_timings(json.loads(run_process("report", path, "--format", "json").stdout))


def list_results():
    return sorted(path.name for path in Path().glob("*.h5"))


def expect_input_error(*arguments, message):
    process = run_process(*arguments)
    assert process.returncode == 2
    assert message in process.stderr


def test_edited_study_replaces_its_result():
    run_json_command("fit", "s.toml")
    run_json_command("explore", "s.toml")
    Path("s.toml").write_text(STUDY.replace("1, min = 0, max = 5", "0.4, min = 0, max = 0.5"))
    assert run_json_command("explore", "s.toml") == read_result("s.h5")
    assert read_result("s.h5")["fits"][0]["parameters"]["b"]["value"] == 0.5
    assert list_results() == ["s.h5"]


@pytest.mark.parametrize(
    ("first_action", "study", "row_count", "arguments"),
    [
        pytest.param("explore", STUDY, 40, ["fit"], id="explorations"),
        pytest.param("explore", STUDY + "# edited\n", 40, ["fit"], id="explorations-after-edit"),
        pytest.param("explore", STUDY + "label = 'other'\n", 40, ["explore"], id="exploration"),
        pytest.param("explore", STUDY + "parameters = ['b']\n", 40, ["explore"], id="settings"),
        pytest.param("fit", STUDY, 30, ["fit"], id="data"),
        pytest.param("fit", STUDY, 40, ["fit", "--seed", "2"], id="seed"),
        pytest.param("fit", MODEL % "other" + OBJECTIVE, 40, ["fit"], id="model"),
        pytest.param("evaluate", STUDY, 40, ["fit"], id="evaluation"),
    ],
)
def test_result_that_is_not_recomputed_is_backed_up(first_action, study, row_count, arguments):
    previous = run_json_command(first_action, "s.toml")
    os.chmod("s.h5", 0o600)
    Path("s.toml").write_text(study)
    write_table("data.csv", make_decay_table(row_count))
    process = run_process(arguments[0], "s.toml", *arguments[1:], "--json")
    assert "is kept as s.previous-1.h5" in process.stderr
    assert read_result("s.h5") == remove_timings(json.loads(process.stdout))
    assert read_result("s.previous-1.h5") == previous
    assert os.stat("s.previous-1.h5").st_mode & 0o777 == 0o600


def test_exploration_without_a_search_keeps_the_fit():
    study = STUDY.replace("'profile'", "'sweep'\nparameter = 'b'")
    Path("s.toml").write_text(study.replace("a = { start = 1 }", "a = { fixed = 3 }"))
    fit = run_json_command("fit", "s.toml")
    run_json_command("explore", "s.toml")
    assert read_result("s.previous-1.h5") == fit


def test_backups_are_numbered_and_force_keeps_none():
    for seed in (1, 2, 3):
        run_json_command("fit", "s.toml", "--seed", seed)
    run_json_command("fit", "s.toml", "--seed", 4, "--force")
    assert [read_result(path)["seed"] for path in list_results()] == [4, 1, 2]


def test_evaluate_does_not_replace_a_fit():
    fit = run_json_command("fit", "s.toml", "--out", "r")
    expect_input_error("evaluate", "s.toml", "--out", "r", message="does not recompute")
    with pytest.raises(visfit.InputError, match="does not recompute"):
        visfit.evaluate("s.toml", out="r")
    assert read_result("r.h5") == fit
    assert run_json_command("evaluate", "s.toml", "--out", "r", "--force") == read_result("r.h5")


def test_copy_of_a_study_replaces_its_result_only_with_equal_data():
    fit = run_json_command("fit", "s.toml")
    os.mkdir("copy")
    shutil.copy("s.toml", "copy")
    write_table("copy/data.csv", make_decay_table(30))
    expect_input_error("fit", "copy/s.toml", message="whose data differ")
    shutil.copy("data.csv", "copy")
    assert run_json_command("fit", "copy/s.toml") == fit
    assert list_results() == ["s.h5"]


def test_edited_python_study_runs_and_keeps_the_previous_result():
    objective = {"kind": "curve", "data": make_decay_table(), "response": "y"}
    for name in ("a", "b"):
        model = {"name": "formula", "formula": f"{name} * x", "parameters": {name: {}}}
        visfit.fit({"model": model, "objective": objective}, out="r")
    assert [list(visfit.load(path).values) for path in list_results()] == [["b"], ["a"]]


def test_python_ignores_stderr_write_errors(monkeypatch):
    with open(os.devnull) as read_only_stream:
        monkeypatch.setattr("sys.stderr", read_only_stream)
        assert visfit.fit("s.toml").verdict == "accepted"


def test_html_comparison_is_not_replaced():
    for stem in ("a", "b"):
        run_json_command("fit", "s.toml", "--out", stem)
    assert run_process("report", "a.h5", "b.h5", "--out", "both.html").returncode == 0
    expect_input_error("fit", "s.toml", "--out", "both", message="both.html exists")


def test_python_study_with_other_data_keeps_the_previous_result():
    model = {"name": "formula", "formula": "a * x", "parameters": {"a": {}}}
    for row_count in (40, 30):
        objective = {"kind": "curve", "data": make_decay_table(row_count), "response": "y"}
        visfit.fit({"model": model, "objective": objective}, out="r")
    assert [len(visfit.load(path).rows) for path in list_results()] == [30, 40]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_closed_pipe_does_not_prevent_output_files(stream):
    write_quality_dataset()
    for arguments, expected_path in (
        (["fit", "s.toml"], "s.h5"),
        (["predict", "0_0.ppm", "0_1.ppm", "--map", "map.png"], "map.png"),
    ):
        read_descriptor, write_descriptor = os.pipe()
        os.close(read_descriptor)
        process = subprocess.run([PROGRAM, *arguments], check=False, **{stream: write_descriptor})
        os.close(write_descriptor)
        assert process.returncode == 0
        assert os.path.getsize(expected_path) > 0


def test_result_is_written_through_a_link_and_respects_read_only_files():
    os.mkdir("store")
    os.symlink("store/target.h5", "s.h5")
    assert run_json_command("fit", "s.toml") == read_result("store/target.h5")
    assert os.path.islink("s.h5")
    os.chmod("store/target.h5", 0o444)
    expect_input_error("fit", "s.toml", "--force", message="s.h5 is read-only")


@pytest.mark.parametrize(
    ("extension", "format_name"),
    [
        (".html", "html"),
        (".MD", "markdown"),
        (".tex", "latex"),
        (".csv", "csv"),
        (".json", "json"),
        (".toml", "toml"),
        (".txt", "text"),
    ],
)
def test_extension_selects_the_report_format(extension, format_name):
    for _ in range(2):
        run_json_command("fit", "s.toml", "--out", "fit" + extension)
    assert run_process("report", "fit.h5", "--out", "report" + extension).returncode == 0
    visfit.load("fit.h5").report("python" + extension)
    expected = run_process("report", "fit.h5", "--format", format_name).stdout
    for stem in ("fit", "report", "python"):
        assert Path(stem + extension).read_text() == expected


def test_unknown_extension_is_rejected_unless_the_format_is_named():
    run_json_command("fit", "s.toml")
    expect_input_error("report", "s.h5", "--out", "r.pdf", message="the extension .pdf")
    assert run_process("report", "s.h5", "--out", "r.dat", "--format", "json").returncode == 0
    assert json.loads(Path("r.dat").read_text())["format"] == 1


def test_extension_selects_the_prediction_format():
    write_quality_dataset(1, 1)
    for name in ("p.json", "p.csv"):
        assert run_process("predict", "scores.csv", "--out", name).returncode == 0
    assert json.loads(Path("p.json").read_text()) == run_json_command("predict", "scores.csv")
    assert Path("p.csv").read_text().startswith("model,reference,")
    expect_input_error("predict", "scores.csv", "--out", "p.xlsx", message="got .xlsx")


@pytest.mark.parametrize("path", ["s.toml", "data.csv"])
def test_report_never_replaces_an_input(path):
    contents = Path(path).read_text()
    expect_input_error("fit", "s.toml", "--out", path, message=f"{path} exists")
    expect_input_error("fit", "s.toml", "--out", path, "--force", message="is an input")
    assert Path(path).read_text() == contents


def test_figures_do_not_replace_existing_files(monkeypatch):
    run_json_command("fit", "s.toml")
    monkeypatch.setenv("PATH", "")  # Without a browser, only the CSV files are written.
    expect_input_error("report", "s.h5", "--figures", "figures", message="Chromium")
    path = next(Path("figures").glob("*.csv"))
    path.write_text("edited")
    expect_input_error("report", "s.h5", "--figures", "figures", message="--force")
    assert path.read_text() == "edited"
