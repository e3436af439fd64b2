"""Checks that the results in tests/fixtures/format-1 load completely and predict as before."""

import gzip
import json
import re
import shutil
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
from conftest import ROOT, run_json_command, run_process

import visfit

FIXTURE_DIRECTORY = ROOT / "tests/fixtures/format-1"
IMAGE_FIXTURES = ("images", "images-dmos", "images-program", "images-subset")
FIXTURES_WITH_COST = ("evaluation", "exploration", "fit", "levels", *IMAGE_FIXTURES)
FIXTURES = ("continuation", *FIXTURES_WITH_COST)
RUN_OPTIONS = ("--threads", 1, "--allow-programs")
PAIRS_PATH = "data/mos.csv"
# Image models use single precision, whose last bits depend on the SIMD width.
PREDICTION_TOLERANCE = 1e-5


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


def extract_result(name):
    """Decompresses the fixture `name` into the current directory, and returns its path."""
    path = Path(f"{name}.h5")
    path.write_bytes(gzip.decompress((FIXTURE_DIRECTORY / f"results/{name}.h5.gz").read_bytes()))
    return path


def copy_data():
    shutil.copytree(FIXTURE_DIRECTORY / "data", "data")


def read_expected_report(name):
    path = FIXTURE_DIRECTORY / f"expected/{name}.report.json.gz"
    return json.loads(gzip.decompress(path.read_bytes()))


def read_expected_predictions(name):
    if name != "images-subset":
        path = FIXTURE_DIRECTORY / f"expected/{name}.predict.json"
        return json.loads(path.read_text())["predictions"]
    # The visfit version that wrote this result predicted with the wrong model. Use the stored rows.
    (fit,) = read_expected_report(name)["fits"]
    return [
        {"model": "ssim", "distance": row["distance"], "score": row["predicted"], "quantity": "MOS"}
        for row in fit["objectives"][0]["rows"]
    ]


def generate_report(name, report_format):
    process = run_process("report", extract_result(name), "--format", report_format)
    assert process.returncode == 0, process.stderr
    return process.stdout


def export_study(name):
    """Writes the TOML report of the fixture `name`, and returns its path."""
    path = Path("exported.toml")
    path.write_text(generate_report(name, "toml"), encoding="utf-8")
    return path


def assert_contains(actual, expected, relative_tolerance=0, path=""):
    """Asserts that two JSON values are equal, but allows more keys in the objects of `actual`."""
    if isinstance(expected, dict):
        assert isinstance(actual, dict), path
        for key, value in expected.items():
            assert key in actual, f"{path}/{key} is missing"
            assert_contains(actual[key], value, relative_tolerance, f"{path}/{key}")
    elif isinstance(expected, list):
        assert isinstance(actual, list), path
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, relative_tolerance, f"{path}/{index}")
    elif isinstance(expected, float) and relative_tolerance > 0:
        assert actual == pytest.approx(expected, rel=relative_tolerance), path
    else:
        assert actual == expected, path


def list_nodes(file):
    """Returns every group and dataset of the HDF5 `file`, starting with the root."""
    nodes = [file["/"]]
    file.visititems(lambda _, node: nodes.append(node))
    return nodes


def list_deletions(h5py, path):
    """Yields (key, node_path, attribute) for each attribute, dataset and group in the file `path`.

    `attribute` is None for the node itself. Deletions that differ only in list indices share a key.
    """
    with h5py.File(path, "r") as file:
        for node in list_nodes(file):
            key_path = re.sub(r"/\d+(?=/|$)", "/N", node.name)
            # One key path can be a table or a dataset in one fit, and an empty list in another.
            key = (key_path, type(node).__name__, node.attrs.get("layout"))
            for attribute in node.attrs:
                yield (*key, attribute), node.name, attribute
            # A list without its last element is a valid, shorter list.
            base_name = PurePosixPath(node.name).name
            is_last_element = base_name.isdigit() and int(base_name) == len(node.parent) - 1
            if node.name != "/" and not is_last_element:
                yield (*key, None), node.name, None


def is_loadable(path):
    try:
        visfit.load(path)
    except visfit.InputError:
        return False
    return True


def test_every_stored_result_is_listed():
    names = [path.name.removesuffix(".h5.gz") for path in (FIXTURE_DIRECTORY / "results").iterdir()]
    assert sorted(names) == sorted(FIXTURES)


@pytest.mark.parametrize("name", FIXTURES)
def test_json_report_has_every_expected_value(name):
    actual, expected = json.loads(generate_report(name, "json")), read_expected_report(name)
    # The key "across" has summaries over the fits. The report recomputes them, so their rounding
    # depends on the compiler.
    assert_contains(actual["across"], expected.pop("across"), 1e-12, "/across")
    assert_contains(actual, expected)


@pytest.mark.parametrize("report_format", ["csv", "html", "latex", "markdown", "text", "toml"])
@pytest.mark.parametrize("name", FIXTURES)
def test_report_is_generated_and_names_every_fit(name, report_format):
    report = generate_report(name, report_format).replace("\\_", "_")
    labels = [fit["label"] for fit in read_expected_report(name)["fits"]]
    assert [label for label in labels if label not in report] == []


@pytest.mark.parametrize("name", FIXTURES)
def test_load_and_save_preserve_every_attribute_and_dataset(name, h5py):
    original_path = extract_result(name)
    visfit.load(original_path).save("saved.h5")
    with h5py.File(original_path, "r") as original, h5py.File("saved.h5", "r") as saved:
        for node in list_nodes(original):
            assert node.name in saved
            saved_node = saved[node.name]
            assert type(saved_node) is type(node), node.name
            for attribute, value in node.attrs.items():
                location = f"{node.name}@{attribute}"
                assert attribute in saved_node.attrs, location
                np.testing.assert_equal(saved_node.attrs[attribute], value, err_msg=location)
            if isinstance(node, h5py.Dataset):
                assert (saved_node.shape, saved_node.dtype) == (node.shape, node.dtype), node.name
                np.testing.assert_array_equal(saved_node[()], node[()], err_msg=node.name)


@pytest.mark.parametrize("name", FIXTURES_WITH_COST)
def test_exported_study_evaluates_to_the_stored_cost(name):
    copy_data()
    report = run_json_command("evaluate", export_study(name), *RUN_OPTIONS)
    expected = [
        {"model": fit["model"], "cost": fit["cost"]} for fit in read_expected_report(name)["fits"]
    ]
    # Residuals are as small as 1/400 of the scores, which amplifies single-precision rounding.
    assert_contains(report["fits"], expected, 1e-3 if name in IMAGE_FIXTURES else 1e-9)


@pytest.mark.parametrize("create_source", [extract_result, export_study], ids=["h5", "toml"])
@pytest.mark.parametrize("name", IMAGE_FIXTURES)
def test_predict_command_matches_expected_values(name, create_source):
    copy_data()
    output = run_json_command("predict", create_source(name), PAIRS_PATH, *RUN_OPTIONS)
    assert_contains(output["predictions"], read_expected_predictions(name), PREDICTION_TOLERANCE)


@pytest.mark.parametrize("name", IMAGE_FIXTURES)
def test_python_predict_matches_expected_values(name):
    copy_data()
    result = visfit.load(extract_result(name))
    frame = visfit.predict(PAIRS_PATH, fitted=result, threads=1, allow_programs=True)
    assert_contains(frame.to_dict("records"), read_expected_predictions(name), PREDICTION_TOLERANCE)


def test_missing_attribute_dataset_or_group_raises_input_error(h5py):
    # Each key is tested in the smallest result that has it, which is the fastest to load.
    paths = sorted(map(extract_result, FIXTURES), key=lambda path: path.stat().st_size)
    deletions = {}
    for path in paths:
        for key, node_path, attribute in list_deletions(h5py, path):
            deletions.setdefault(key, (path, node_path, attribute))
    assert len(deletions) > 300

    # Control: a file that h5py has modified still loads if nothing is missing.
    shutil.copyfile(paths[0], "modified.h5")
    with h5py.File("modified.h5", "r+") as file:
        file.attrs["title"] = file.attrs.pop("title")
    assert is_loadable("modified.h5")

    undetected = []
    for path, node_path, attribute in deletions.values():
        shutil.copyfile(path, "modified.h5")
        with h5py.File("modified.h5", "r+") as file:
            if attribute is None:
                del file[node_path]
            else:
                del file[node_path].attrs[attribute]
        if is_loadable("modified.h5"):
            undetected.append(f"{path}:{node_path}" + (f"@{attribute}" if attribute else ""))
    assert not undetected, (
        f"{len(undetected)} of {len(deletions)} deletions raised no InputError:\n"
        + "\n".join(undetected)
    )
