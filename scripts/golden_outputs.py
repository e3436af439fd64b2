"""Record the numerical results of every example study, or compare PROGRAM's with the record.

Usage: golden_outputs.py {record,compare} PROGRAM [STUDY_NAME...]

The comparison is exact, so both runs must use the same processor model. Slow examples run with
the reduced budgets below. VISFIT_DATA must list the data directories of the examples.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

ROOT = Path(__file__).resolve().parent.parent
GOLDEN_DIRECTORY = ROOT / "tests/golden"
# Durations and prose are not part of the numerical result.
IGNORED_KEYS = {"seconds", "reasons", "reason", "note", "findings", "conclusion", "name", "title"}
# Longer lists are stored as a digest, which also keeps third-party data out of the repository.
MAX_STORED_LENGTH = 6
DIGEST_KEYS = {"rows", "trace", "correlations"}
ROW_FILTERS = {
    "tid2008": "reference <= 3 and type == 10",
    "tid2013": "reference <= 4 and type == 10 and level == 3",
    "live/scores.csv": "type == 'wn' and dmos > 55",
    "gaze": "image <= 1004",
    "castlecsf/data_aggregated.csv": "dataset == 'hdrvdp_csf' and ge_sigma == 1.5",
}


@dataclass(frozen=True)
class Budget:
    """Upper limits that replace those of a study."""

    max_evaluations: int
    model_count: int | None = None
    objective_count: int | None = None
    point_count: int = 8
    modelfest_filter: str = "stimulus <= 3"


BUDGETS = {
    "castle-csf": Budget(4),
    "dippers": Budget(60),
    "joint": Budget(1, model_count=2),
    "mirage": Budget(12, point_count=10),
    "modelfest-published": Budget(3),
    "motion-benchmark": Budget(1, model_count=1),
    "motion-fit": Budget(1, objective_count=1),
    "neumann": Budget(20, model_count=2),
    "recognition": Budget(4, model_count=2, point_count=100),
    "relaxation": Budget(4),
    "scanpaths": Budget(4),
    "scanpaths-best": Budget(2),
    "search": Budget(4),
    "shunting-regimes": Budget(100, point_count=4),
    "speed-prior": Budget(8, model_count=2),
    "speed-prior-held-out": Budget(8, model_count=1),
    "tid-baselines": Budget(50),
    "tid-cascade": Budget(3),
    "tid-colour": Budget(1),
    "wilson-bergen": Budget(4, modelfest_filter="stimulus <= 16"),
    "wilson-cowan": Budget(1),
}


def apply_budget(study: dict[str, Any], budget: Budget) -> None:
    study.setdefault("optimizer", {})["max_evaluations"] = budget.max_evaluations
    study["model"] = study["model"][: budget.model_count]
    if budget.objective_count:
        study["objective"] = study["objective"][: budget.objective_count]
    row_filters = ROW_FILTERS | {"builtin:modelfest": budget.modelfest_filter}
    for objective in study.get("objective", []):
        if row_filter := row_filters.get(objective.get("data")):
            conditions = [objective.get("where"), row_filter]
            objective["where"] = " and ".join(f"({text})" for text in conditions if text)
        if objective["kind"] == "defocus":
            objective["trials"] = budget.point_count
        if "fields" in objective:
            objective["fields"] = budget.point_count
    for exploration in study.get("explore", []):
        for key in {"points", "draws"} & exploration.keys():
            if isinstance(exploration[key], int):
                exploration[key] = min(exploration[key], budget.point_count)


def remove_ignored_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: remove_ignored_keys(v) for k, v in value.items() if k not in IGNORED_KEYS}
    return [remove_ignored_keys(item) for item in value] if isinstance(value, list) else value


def flatten_tree(value: Any, path: str = "", key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the path and the value of each leaf. A long list is one leaf."""
    is_long_list = isinstance(value, list) and len(value) > MAX_STORED_LENGTH and key != "fits"
    if key in DIGEST_KEYS or is_long_list:
        yield path, hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
    elif isinstance(value, dict | list):
        for child_key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if child_key != "settings":
                yield from flatten_tree(child, f"{path}/{child_key}", str(child_key))
    else:
        yield path, value


def run_study(program: str, study_path: Path) -> dict[str, Any]:
    study = tomllib.loads(study_path.read_text())
    if study_path.stem in BUDGETS:
        apply_budget(study, BUDGETS[study_path.stem])
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "study.toml").write_text(tomli_w.dumps(study))
        command = [program, "explore" if "explore" in study else "fit", "study.toml", "--json"]
        command += ["--quiet", "--data-dir", str(study_path.parent)]
        output = subprocess.check_output(command, cwd=directory)
    return dict(flatten_tree(remove_ignored_keys(json.loads(output))))


def main(action: str, program: str, *study_names: str) -> int:
    failure_count = 0
    for path in sorted([*ROOT.glob("examples/*.toml"), *GOLDEN_DIRECTORY.glob("studies/*.toml")]):
        if study_names and path.stem not in study_names:
            continue
        start_time = time.monotonic()
        actual = run_study(str(Path(program).resolve()), path)
        golden_path = GOLDEN_DIRECTORY / f"outputs/{path.stem}.json"
        if action == "record":
            golden_path.write_text(json.dumps(actual, indent=0) + "\n")
        expected = json.loads(golden_path.read_text())
        changed_keys = [key for key in expected if actual.get(key, "absent") != expected[key]]
        print(
            f"{path.stem}: {len(changed_keys)} of {len(expected)} values differ "
            f"({time.monotonic() - start_time:.1f} s)",
            flush=True,
        )
        for key in changed_keys[:5]:
            print(f"  {key}: expected {expected[key]}, got {actual.get(key, 'no value')}")
        failure_count += bool(changed_keys)
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
