import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import (
    PROGRAM,
    make_decay_table,
    run_json_command,
    run_process,
    write_quality_dataset,
    write_table,
)

IMAGE_STUDY = """
[[model]]
name = 'cascade'
[[model]]
name = 'psnr'
[[objective]]
kind = 'opinion-scores'
data = 'scores.csv'
[optimizer]
name = 'levenberg-marquardt'
max_gradients = %d
"""
CURVE_STUDY = """
[[model]]
name = 'formula'
formula = 'a * exp(-b * x)'
parameters = { a = { start = 1, min = 0, max = 9 }, b = { start = 1, min = 0, max = 5 } }
[[objective]]
kind = 'curve'
data = 'data.csv'
response = 'y'
error = 'sd'
[validation]
folds = 3
[[explore]]
method = 'sweep'
parameter = 'b'
[[explore]]
method = 'bootstrap'
draws = 200
[[explore]]
method = 'profile'
[[explore]]
method = 'region'
"""


def make_mpi_launcher(rank_count):
    return ("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(rank_count), PROGRAM)


@pytest.mark.parametrize(
    ("action", "study"),
    [("fit", IMAGE_STUDY % 3 + "starts = 2\n[validation]\nfolds = 2"), ("explore", CURVE_STUDY)],
    ids=["images", "curve"],
)
def test_result_is_independent_of_rank_count(action, study):
    write_quality_dataset(5)
    write_table("data.csv", make_decay_table())
    Path("s.toml").write_text(study)
    serial_result = run_json_command(action, "s.toml")
    for rank_count, thread_count in ((2, 2), (3, 1), (4, 1)):
        assert (
            run_json_command(
                action, "s.toml", "--threads", thread_count, launcher=make_mpi_launcher(rank_count)
            )
            == serial_result
        )
    assert sorted(Path().glob("s.*")) == [Path("s.h5"), Path("s.html"), Path("s.toml")]


def test_rank_reads_only_its_assigned_images():
    write_quality_dataset(4)
    expected = run_json_command("predict", "scores.csv")
    for rank in (0, 1):
        os.mkdir(f"{rank}")
        for file in Path().glob("*.*"):
            is_assigned_to_rank = file.suffix == ".csv" or int(file.name[0]) % 2 == rank
            Path(f"{rank}", file).write_bytes(file.read_bytes() if is_assigned_to_rank else b"")
    arguments = ["predict", "scores.csv", "--json"]
    launcher = (
        *make_mpi_launcher(1)[:-1],
        "--wdir",
        "0",
        PROGRAM,
        *arguments,
        ":",
        "-n",
        "1",
        "--wdir",
        "1",
        PROGRAM,
    )
    assert run_json_command(*arguments[:-1], launcher=launcher) == expected


def test_input_error_is_reported_once():
    write_quality_dataset(4)
    Path("1_2.ppm").write_text("P6")
    Path("s.toml").write_text(IMAGE_STUDY % 3)
    process = run_process("fit", "s.toml", launcher=make_mpi_launcher(2))
    assert process.returncode == 2
    assert process.stderr.count("1_2.ppm") == 1
    assert run_process("fit", "s.toml").stderr in process.stderr


@pytest.mark.parametrize("killed_rank", [0, 1])
def test_killed_rank_terminates_job_and_resume_accepts_any_rank_count(killed_rank):
    write_quality_dataset(4, size=128)
    Path("s.toml").write_text(IMAGE_STUDY % 20)
    uninterrupted_result = run_json_command("fit", "s.toml", "--out", "uninterrupted")
    job = subprocess.Popen(
        [*make_mpi_launcher(2), "fit", "s.toml", "--quiet"], stderr=subprocess.DEVNULL
    )
    while not (os.path.exists("s.checkpoint.1") and os.path.getsize("s.checkpoint.1") > 6000):
        assert job.poll() is None
        time.sleep(0.002)
    child_process_ids = run_process("-P", job.pid, launcher=["pgrep"]).stdout
    os.kill(sorted(map(int, child_process_ids.split()))[killed_rank], signal.SIGKILL)
    assert job.wait(60) != 0
    assert (
        run_json_command(
            "fit", "s.toml", "--resume", launcher=make_mpi_launcher(3 - 2 * killed_rank)
        )
        == uninterrupted_result
    )
    assert not list(Path().glob("s.checkpoint*"))


@pytest.mark.parametrize(
    ("arguments", "changed_file", "message"),
    [
        (["fit", "s.toml", "--seed", "2"], None, "seed"),
        (["evaluate", "s.toml"], None, "command"),
        (["fit", "s.toml", "--out", "other"], None, "options"),
        (["fit", "s.toml"], "s.toml", "text of the study"),
        (["fit", "s.toml"], "scores.csv", "scores.csv"),
        (["fit", "s.toml"], "0_1.ppm", "0_1.ppm"),
        (["fit", "s.toml"], "1_1.ppm", "1_1.ppm"),
        (["predict", "scores.csv"], "scores.csv", "scores.csv"),
        (["predict", "scores.csv"], "1_1.ppm", "1_1.ppm"),
    ],
)
def test_ranks_with_different_inputs_are_rejected(arguments, changed_file, message):
    write_quality_dataset(4)
    Path("s.toml").write_text(IMAGE_STUDY % 1)
    os.mkdir("copy")
    for path in Path().glob("*.*"):
        shutil.copy(path, "copy")
    if changed_file:
        path = Path("copy", changed_file)
        # The last byte of an image is a sample; a text file loses its last line.
        contents = path.read_bytes()
        is_image = path.suffix == ".ppm"
        path.write_bytes(
            contents[:-1] + bytes([contents[-1] ^ 1])
            if is_image
            else contents.rsplit(b"\n", 2)[0] + b"\n"
        )
    first_arguments = arguments if arguments[0] == "predict" else ["fit", "s.toml"]
    launcher = (*make_mpi_launcher(1), *first_arguments, ":", "-n", "1", "--wdir", "copy", PROGRAM)
    process = run_process(*arguments, launcher=launcher)
    assert process.returncode == 2
    assert re.search(f"the MPI ranks differ in the .*{message}", process.stderr)
    assert not os.path.exists("s.h5")
