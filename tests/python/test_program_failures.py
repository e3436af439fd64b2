"""External programs that log, fail or hang."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import PROGRAM, run_process
from test_programs import fit_program_study, write_study

# Evaluates to true once all processes together have received more than %d requests.
REQUEST_COUNT_EXCEEDS = (
    "print(file=open('requests', 'a'), flush=True) or os.path.getsize('requests') > %d"
)
REQUEST_COUNT_EQUALS = REQUEST_COUNT_EXCEEDS.replace(">", "==")


def expect_no_running_process():
    """Checks the process IDs that the external model appends to study/process_log on startup."""
    for process_id in Path("study/process_log").read_text().split():
        assert not os.path.exists(f"/proc/{process_id}")


@pytest.mark.parametrize(
    "statement",
    [
        "print(json.dumps(response) + '\\nlog\\n\\nlog\\n', end='', flush=True); continue",
        "print(json.dumps({'message': 'values', 'context': {'values': [1]}}))",
        "print('sending', json.dumps(response))",
        "print(json.dumps(response), end=''); sys.exit()",
        "print(json.dumps({'derivatives': {}, **response}) + '\\r', flush=True); continue",
    ],
    ids=["after-response", "json-log", "quoted-response", "one-response-per-process", "key-order"],
)
def test_other_output_does_not_change_the_fit(statement):
    objective = "kind = 'curve'\ndata = 'data.csv'\nresponse = 'y'\n[optimizer]\nstarts = 1\n"
    write_study(objective=objective)
    expected = fit_program_study()
    write_study(statement, objective=objective)
    assert fit_program_study() == expected


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("sys.exit(3)", "exited with status 3"),
        ("os.abort()", "terminated by signal 6"),
        ("time.sleep(600)", "did not respond within the timeout of 1.5 s"),
        ("response['values'] = None", "non-finite value"),
        ("response['values'][1] = None", "non-finite value"),
        ("print(json.dumps(response) + '\\n' + json.dumps(response))", "without a request"),
    ],
)
def test_persistent_failure_aborts_run_without_verdict(failure, cause):
    write_study(f"if {REQUEST_COUNT_EXCEEDS % 40}: {failure}")
    process = run_process("fit", "study/s.toml", "--allow-programs", "--json")
    assert (process.returncode, process.stdout) == (1, "")
    assert cause in process.stderr
    assert not os.path.exists("s.h5")
    assert os.path.getsize("study/requests") < 60
    expect_no_running_process()


def test_late_duplicate_response_ends_the_run():
    write_study(
        f"if {REQUEST_COUNT_EQUALS % 13}: print(json.dumps(response), flush=True); time.sleep(0.2)"
    )
    process = run_process("fit", "study/s.toml", "--allow-programs", "--json")
    assert (process.returncode, process.stdout) == (1, "")
    assert "without a request" in process.stderr
    assert not list(Path().glob("s.*"))


def test_crash_during_response_is_retried():
    write_study()
    expected = fit_program_study()
    write_study(
        f"if {REQUEST_COUNT_EQUALS % 30}: sys.exit(print(json.dumps(response)[:30], end=''))"
    )
    assert fit_program_study() == expected


def test_program_can_log_to_a_closed_pipe():
    write_study("print('log', file=sys.stderr, flush=True)")
    assert "log\n" in run_process("evaluate", "study/s.toml", "--allow-programs").stderr
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = [PROGRAM, "fit", "study/s.toml", "--allow-programs"]
    assert subprocess.run(command, stderr=write_descriptor, check=False).returncode == 0
    os.close(write_descriptor)


def test_failure_at_all_but_initial_values_aborts_run():
    write_study("if (a, b) != (1, 1): sys.exit(3)")
    process = run_process("fit", "study/s.toml", "--allow-programs")
    assert process.returncode == 2
    assert "consecutive requests; the last time it exited with status 3" in process.stderr


def interrupt_hanging_program(action, request_count, signal_number=signal.SIGINT):
    write_study(f"if {REQUEST_COUNT_EXCEEDS % request_count}: open('hangs', 'w'); time.sleep(600)")
    study = Path("study/s.toml")
    study.write_text(study.read_text().replace("timeout = 1.5", "timeout = 600"))
    with subprocess.Popen([PROGRAM, action, study, "--allow-programs"]) as process:
        while not os.path.exists("study/hangs"):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal_number)
        return process.wait(timeout=60)


def test_program_terminates_when_visfit_is_killed():
    assert interrupt_hanging_program("fit", 5, signal.SIGKILL) == -signal.SIGKILL
    with contextlib.suppress(ProcessLookupError):
        process_descriptor = os.pidfd_open(int(Path("study/process_log").read_text()))
        assert select.select([process_descriptor], [], [], 60)[0] == [process_descriptor]
        os.close(process_descriptor)


def test_interrupt_does_not_wait_for_the_program():
    assert interrupt_hanging_program("evaluate", 0) == 1
    expect_no_running_process()
    assert not os.path.exists("s.h5")


def test_interrupted_fit_keeps_its_best_values():
    assert interrupt_hanging_program("fit", 120) == 1
    expect_no_running_process()
    result = json.loads(run_process("report", "s.h5", "--format", "json").stdout)
    assert result["state"] == "unfinished"
    assert result["fits"][0]["verdict"]["model"] == "inconclusive"
    assert result["fits"][0]["parameters"]["b"]["value"] == pytest.approx(0.7, rel=0.1)
