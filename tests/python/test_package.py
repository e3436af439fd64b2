import os
import re
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import (
    BUILD_DIRECTORY,
    ROOT,
    make_decay_table,
    remove_timings,
    run_json_command,
    run_process,
    write_quality_dataset,
    write_table,
)

import visfit


def make_decay_study(data, **extra_keys):
    parameters = {"a": {"start": 1}, "b": {"start": np.float64(1), "min": 0, "max": None}}
    return {
        "model": {"name": "formula", "formula": "a * exp(-b * x)", "parameters": parameters},
        "objective": {"kind": "curve", "data": data, "response": "y", "error": "sd"},
        **extra_keys,
    }


def make_image_study(data, **extra_keys):
    return {
        "model": "cascade",
        "objective": {"kind": "opinion-scores", "data": data},
        "optimizer": {"max_gradients": 2},
        **extra_keys,
    }


def test_results_match_command_line():
    study = ROOT / "examples/contrast-response.toml"
    assert remove_timings(visfit.fit(study).json) == run_json_command("fit", study)
    assert remove_timings(visfit.evaluate(study, gradient=True, seed=4).json) == run_json_command(
        "evaluate", study, "--gradient", "--seed", 4
    )


def test_version_matches_executable():
    assert f'version = "{visfit.__version__}"' in (ROOT / "pyproject.toml").read_text()
    assert (
        run_process("--version", launcher=(sys.executable, "-m", "visfit")).stdout
        == run_process("--version").stdout
    )
    assert all(hasattr(visfit, name) for name in visfit.__all__)


@pytest.mark.parametrize(
    "convert_table",
    [
        dict,
        pd.DataFrame,
        lambda table: pd.DataFrame(table).set_index("x"),
        lambda table: pd.DataFrame(table).to_records(),
        lambda table: {"X": list(table["x"]), "y": table["y"][:, None], "sd": 0.05},
    ],
)
def test_in_memory_table_matches_file(convert_table):
    write_table("data.csv", make_decay_table())
    from_file = visfit.fit(make_decay_study(Path("data.csv")))
    assert (
        visfit.fit(make_decay_study(convert_table(make_decay_table()))).values == from_file.values
    )
    assert (
        visfit.fit(
            make_decay_study("other.csv"), tables={"other.csv": convert_table(make_decay_table())}
        ).values
        == from_file.values
    )
    assert os.listdir() == ["data.csv"]


def test_missing_values_are_counted():
    frame = pd.DataFrame(make_decay_table()).astype({"x": "Float64"})
    frame.loc[3, "y"] = np.nan
    frame.loc[7, "x"] = pd.NA
    omitted = visfit.fit(make_decay_study(frame)).json["fits"][0]["objectives"][0]["omitted"]
    assert omitted == [{"line": 4, "column": "y"}, {"line": 8, "column": "x"}]


def test_result_tables_are_data_frames():
    sweep = {"method": "sweep", "parameter": "b", "from": 0.5, "to": 1, "points": 5}
    result = visfit.explore(
        make_decay_study(
            make_decay_table(), validation={"folds": 4}, explore=[{"method": "profile"}, sweep]
        )
    )
    parameters = result.parameters.set_index("parameter")
    assert parameters.lower["b"] < 0.7 < parameters.upper["b"]
    assert result.verdict == result.verdicts.verdict[0] == "accepted"
    assert list(result.rows.observed) == list(make_decay_table()["y"])
    assert result.statistics.query("statistic == 'rmse'").held_out.tolist() == [False, True]
    assert list(result.table("sweep", "points")["parameters.b"]) == [0.5, 0.625, 0.75, 0.875, 1]
    with pytest.raises(visfit.InputError, match=r"it has .*'profile', 'ends'"):
        result.table("sweep", "ends")


def test_results_are_stored_and_reported():
    result = visfit.fit(make_decay_study(make_decay_table(), title='<"x">'), out="run")
    assert sorted(os.listdir()) == ["run.h5", "run.html"]
    assert visfit.load("run.h5").json == result.json
    result.save("copy.h5")
    assert run_process("report", "copy.h5").stdout == repr(result)
    assert r"\toprule" in result.report("a.tex") == Path("a.tex").read_text()
    assert "copy" in visfit.report(result, "copy.h5")
    assert re.fullmatch(r'<iframe srcdoc="[^"<]+"[^<]+></iframe>', result._repr_html_())
    with pytest.raises(visfit.InputError, match="exists"):
        result.save("copy.h5")
    assert (
        visfit.evaluate(make_decay_study(make_decay_table()), values="run.h5").values
        == result.values
    )


def test_input_error_message_matches_command_line():
    Path("s.toml").write_text("[[model]]\nname = 'cascad'\n[[objective]]\nkind = 'minimize'")
    for options, arguments in (
        ({}, []),
        ({"threads": 0}, ["--threads", 0]),
        ({"thread": 1}, ["--thread=1"]),
    ):
        with pytest.raises(visfit.InputError) as raised:
            visfit.fit("s.toml", **options)
        assert f"visfit: {raised.value}\n" == run_process("fit", "s.toml", *arguments).stderr
    with pytest.raises(ValueError, match="did you mean 'seed'") as raised:
        visfit.fit(make_decay_study(make_decay_table(), sead=3))
    assert str(raised.value).startswith("study.sead: ")
    with pytest.raises(visfit.InputError, match="'x' has 2 rows and 'y' has 3"):
        visfit.fit(make_decay_study({"x": [1, 2], "y": [1, 2, 3]}))
    with pytest.raises(visfit.InputError, match="a dict of columns"):
        visfit.fit(make_decay_study(np.ones((5, 3))))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": "many"}, "invalid value for 'threads': 'many'"),
        ({"seed": 1.5}, "invalid value for 'seed': 1.5"),
        ({"seed": np.float32(2.5)}, "invalid value for 'seed'"),
        ({"gradient": True}, "unknown option '--gradient'"),
        ({"resume": True}, "requires the 'out' path"),
        ({"model": "psnr", "data": "scores.csv"}, "cannot be combined with --model"),
    ],
)
def test_invalid_keyword_raises_input_error(options, message):
    with pytest.raises(visfit.InputError, match=message):
        visfit.fit(make_decay_study(make_decay_table()), **options)


def test_error_in_study_dict_names_its_key_path():
    study = make_decay_study(make_decay_table())
    study["model"]["parameters"]["b"]["min"] = [0]
    with pytest.raises(visfit.InputError, match=r"study\.model\[0]\.parameters\.b\.min: "):
        visfit.fit(study)


def test_stored_study_text_reproduces_study_dict():
    write_table("data.csv", make_decay_table())
    result = visfit.fit(make_decay_study("data.csv"), seed=np.int64(2), threads=None)
    result.report("exported.toml")
    assert visfit.evaluate("exported.toml").values == result.values


def test_image_arrays_match_image_files():
    table = write_quality_dataset()
    from_files = visfit.fit(make_image_study("scores.csv"))
    for data in (
        table,
        pd.DataFrame(table),
        {key: np.array(column) for key, column in table.items()},
    ):
        # Standard errors are clustered by reference, so equal arrays must form one cluster.
        assert visfit.fit(make_image_study(data)).parameters.equals(from_files.parameters)
    assert visfit.predict(table, fitted=from_files).distance.tolist() == pytest.approx(
        from_files.rows.distance.tolist()
    )


def test_predict_accepts_any_array_layout():
    table = write_quality_dataset(1, 2)
    reference, distorted = table["reference"][0], table["distorted"][0]
    expected = run_json_command("predict", "0_0.ppm", "0_1.ppm")["predictions"][0]["distance"]
    rgba_image = np.dstack([distorted, np.full(distorted.shape[:2], 255, np.uint8)])
    for equivalent_image in (
        distorted,
        np.asfortranarray(distorted),
        rgba_image,
        "0_1.ppm",
        distorted / 255,
        distorted.astype(">u2") * np.uint16(257),
    ):
        assert visfit.predict(reference, equivalent_image).distance[0] == pytest.approx(
            expected, rel=1e-6
        )
    assert visfit.predict(reference, table["distorted"]).score.is_monotonic_decreasing
    assert (
        visfit.predict(visfit.Light(reference * 0.3), visfit.Light(distorted * 0.3)).distance[0] > 0
    )
    distance_map = visfit.difference_map(reference, distorted)
    assert distance_map.shape == (48, 48)
    assert np.sqrt(np.mean(distance_map**2)) == pytest.approx(expected, rel=1e-4)
    for invalid_image, message in (
        (distorted * 1.0, "visfit.Light"),
        (distorted[:9], "image size 48 x 9"),
        ([distorted[None]], "shape"),
        (distorted.transpose(2, 0, 1), "channels first"),
        (visfit.Light(distorted * np.inf), "luminance sample must be finite"),
    ):
        with pytest.raises(visfit.InputError, match=message):
            visfit.predict(reference, invalid_image)


def test_images_are_not_copied():
    image = np.zeros((8, 8), np.uint8)
    received_values = []

    @visfit.model()
    def record_first_pixel(reference_rgb, distorted_rgb):
        received_values.append(distorted_rgb[0, 0, 0])
        image[0, 0] = 255
        return 1.0

    Path("s.toml").write_text(
        "[[model]]\nname = 'record_first_pixel'\n"
        "[[objective]]\nkind = 'opinion-scores'\ndata = 'none'"
    )
    visfit.predict(
        np.ones((8, 8), np.uint8), [image, image], fitted="s.toml", models=[record_first_pixel]
    )
    assert received_values == [0, 1]


def test_sigint_from_another_thread_returns_resumable_result():
    study = make_image_study(write_quality_dataset(size=96), optimizer={"max_gradients": 12})
    uninterrupted_result = visfit.fit(study)

    def send_interrupt():
        while not (os.path.exists("run.checkpoint") and os.path.getsize("run.checkpoint") > 9000):
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=send_interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as raised:
        visfit.fit({**study, "explore": None}, out="run", threads=1)
    assert raised.value.result.json["state"] == visfit.load("run.h5").json["state"] == "unfinished"
    assert visfit.fit(study, out="run", resume=True).values == uninterrupted_result.values


def test_missing_library_error_includes_install_command():
    package = Path("visfit")
    package.mkdir()
    for file in (BUILD_DIRECTORY / "python/visfit").glob("*.*"):
        (package / file.name).write_bytes(file.read_bytes().replace(b"libnlopt.so", b"libabsnt.so"))
    message = run_process("-c", "import visfit", launcher=(sys.executable,)).stderr
    assert re.search(r"libabsnt.*\n +sudo apt-get install .*libnlopt-dev", message)


def test_wavelets_match_command_line():
    image = np.random.default_rng(0).integers(0, 256, (31, 40), dtype=np.uint8)
    Path("a.pgm").write_bytes(b"P5 40 31 255\n" + image.tobytes())
    statistics = visfit.wavelets(image, bits=3, fixation=(5, 6))
    views = statistics.pop("views")
    assert statistics == run_json_command("wavelets", "a.pgm", "--bits", 3, "--fixation", 5, 6)
    assert sorted(views) == sorted(path.stem for path in Path("a-wavelets").glob("*.png"))
    assert views["reconstruction"] == pytest.approx(image / 255, abs=1e-5)


def test_predict_accepts_study_without_objective():
    Path("psnr.toml").write_text("[[model]]\nname = 'psnr'\n")
    gray_image = np.full((8, 8), 100, np.uint8)
    predictions = visfit.predict(gray_image, gray_image + 51, fitted="psnr.toml")
    assert predictions["distance"][0] == pytest.approx(0.2)
