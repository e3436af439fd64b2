"""Benchmarks of threshold and trial fits, and of objectives that simulate a model."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from speed.benchmark import (
    Array,
    Benchmark,
    Json,
    Peer,
    copy_example,
    find_data,
    read_table,
    sum_fit_costs,
    write_study,
    write_table,
)


def sample_noise_factors(count: int) -> Array:
    return 10 ** np.random.default_rng(0).normal(0, 0.05, count)


def write_fit_study(model: Json | str, kind: str, **options: object) -> None:
    objective = {"kind": kind, "data": "data.csv", **options}
    write_study(model, objective, optimizer={"name": "levenberg-marquardt"})


def compute_csf(frequency: Array, gain: float, f0: float, f1: float, a: float) -> Array:
    return gain * (np.exp(-frequency / f0) - a * np.exp(-((frequency / f1) ** 2)))


def write_csf_study(row_count: int) -> None:
    frequency = np.geomspace(0.3, 30, row_count)
    write_table(
        frequency=frequency,
        threshold=sample_noise_factors(row_count) / compute_csf(frequency, 300, 8, 1.5, 0.8),
    )
    write_fit_study({"name": "csf", "csf": "EmG"}, "thresholds")


def fit_csf_with_scipy() -> float:
    from scipy import optimize

    frequency, threshold = read_table("frequency", "threshold")

    def compute_residuals(p: Array) -> Array:
        return 20 * np.log10(abs(compute_csf(frequency, *np.exp(p))) * threshold)

    return float(
        (
            compute_residuals(optimize.leastsq(compute_residuals, np.log([500, 7, 2, 0.7]))[0]) ** 2
        ).sum()
    )


def compute_dipper_thresholds(pedestal: Array, p: float, q: float, z: float, k: float) -> Array:
    """Solve for the thresholds of all rows by Newton's method in log contrast."""
    target_log_response = np.log(pedestal**p / (z**q + pedestal**q) + k)
    log_contrast = np.log(np.maximum(pedestal, z / 4))
    for _ in range(50):
        power = np.exp(q * log_contrast)
        step = (p * log_contrast - np.log(z**q + power) - target_log_response) / (
            p - q * power / (z**q + power)
        )
        log_contrast -= step
        if abs(step).max() < 1e-11:
            break
    return np.exp(log_contrast) - pedestal


def write_dipper_study(row_count: int) -> None:
    pedestal = np.geomspace(0.1, 30, row_count)
    threshold = sample_noise_factors(row_count) * compute_dipper_thresholds(
        pedestal, 2.5, 2.05, 1.2, 0.2
    )
    write_table(pedestal_percent=pedestal, threshold_percent=threshold)
    write_fit_study("transducer", "masking", conditions={"frequency": 2, "sigma": 0.5})


def fit_dipper_with_scipy() -> float:
    from scipy import optimize

    pedestal, threshold = read_table("pedestal_percent", "threshold_percent")

    def compute_residuals(p: Array) -> Array:
        return 20 * np.log10(compute_dipper_thresholds(pedestal, *np.exp(p)) / threshold)

    return float(
        (
            compute_residuals(optimize.leastsq(compute_residuals, np.log([2.4, 2, 1, 0.3]))[0]) ** 2
        ).sum()
    )


def write_trial_study(trial_count: int) -> None:
    """Write trials whose intensities are all distinct, as in an adaptive procedure."""
    generator = np.random.default_rng(0)
    level = generator.uniform(0, 1, trial_count)
    probability = 0.5 + 0.48 / (1 + 19 ** (-2 * (level - 0.5) / 0.4))
    write_table(level=level, correct=1 * (generator.random(trial_count) < probability))
    write_fit_study({"name": "sigmoid", "shape": "logistic"}, "psychometric")


def minimize_deviance(
    compute_probability: Array, responses: Array, initial_values: list[float], bounds: Array
) -> float:
    from scipy import optimize

    def compute_deviance(p: Array) -> float:
        probability = compute_probability(*p)
        return float(-2 * np.log(np.where(responses, probability, 1 - probability)).sum())

    return float(
        optimize.minimize(compute_deviance, initial_values, method="L-BFGS-B", bounds=bounds).fun
    )


def fit_trials_with_scipy() -> float:
    level, correct = read_table("level", "correct")

    def compute_probability(threshold: float, width: float, lapse: float) -> Array:
        return 0.5 + (0.5 - lapse) / (1 + np.exp((threshold - level) * (2 * np.log(19) / width)))

    return minimize_deviance(
        compute_probability, correct == 1, [0.5, 0.5, 0.01], [(0, 1), (0.01, 3), (1e-9, 0.1)]
    )


def write_speed_study() -> None:
    Path("data.csv").symlink_to(find_data("motion/speed/trials.csv"))
    write_fit_study("speed-observer", "speed-trials", where="subject <= 2")


def fit_speeds_with_scipy() -> float:
    from scipy import special

    column_names = "test_speed", "ref_speed", "test_contrast", "ref_contrast", "test_faster"
    subject, *columns = read_table("subject", *column_names)
    selected_columns = np.array(columns)[:, subject <= 2]
    log_speed, log_contrast = (
        np.log1p(selected_columns[:2].clip(0) / 0.3),
        np.log(2 * selected_columns[2:4]),
    )

    def compute_probability(noise: float, exponent: float, slope: float, curvature: float) -> Array:
        variance = noise**2 * np.exp(-2 * exponent * log_contrast)
        gain = 1 / (1 + curvature * variance)
        mean = gain * (log_speed - slope * variance)
        return 0.01 + 0.98 * special.ndtr((mean[0] - mean[1]) / (gain**2 * variance).sum(0) ** 0.5)

    bounds = [(0.02, 1), (0, 1), (0, 20), (-5, 5)]
    return minimize_deviance(
        compute_probability, selected_columns[4] == 1, [0.25, 0.3, 3, 0], bounds
    )


def get_deviance(result: Json) -> float:
    return -2 * float(result["fits"][0]["objectives"][0]["statistics"]["log_likelihood"])


def write_dataset_study(model: Json | str, kind: str, dataset_name: str, **options: object) -> None:
    path = dataset_name if dataset_name.startswith("builtin") else str(find_data(dataset_name))
    write_study(model, {"kind": kind, "data": path, **options})


def list_benchmarks() -> Iterator[Benchmark]:
    fit_command = "fit study.toml"
    for title, write_inputs, peer, row_counts in (
        (
            "thresholds, csf",
            write_csf_study,
            Peer("SciPy", fit_csf_with_scipy, sum_fit_costs),
            (40, 40_000),
        ),
        (
            "masking, transducer",
            write_dipper_study,
            Peer("SciPy", fit_dipper_with_scipy, sum_fit_costs),
            (20, 20_000),
        ),
        (
            "psychometric, sigmoid",
            write_trial_study,
            Peer("SciPy", fit_trials_with_scipy, get_deviance),
            (500, 200_000),
        ),
    ):
        for row_count in row_counts:
            yield Benchmark(
                f"{title}, {row_count:,} rows",
                fit_command,
                partial(write_inputs, row_count),
                (peer,),
            )
    scipy_peer = Peer("SciPy", fit_speeds_with_scipy, get_deviance)
    yield Benchmark(
        "speed-trials, speed-observer, 11,520 rows", fit_command, write_speed_study, (scipy_peer,)
    )

    def write_dippers_example() -> None:
        find_data("baker2024_dippers")
        copy_example("dippers.toml")

    yield Benchmark("masking, two-stage, Baker's dippers", fit_command, write_dippers_example)
    for model in ("castle-csf", "stela-csf"):
        write_inputs = partial(write_dataset_study, model, "thresholds", "castlecsf")
        yield Benchmark(f"thresholds, {model}, 2,295 rows", fit_command, write_inputs)
    for model, kind, command in (
        ("standard-observer", "thresholds", fit_command),
        ("standard-observer", "csf-relations", fit_command),
        *(
            (name, "thresholds", "evaluate study.toml")
            for name in ("cascade", "watson-solomon", "mirage", "wilson-bergen")
        ),
    ):
        write_inputs = partial(write_dataset_study, model, kind, "builtin:modelfest")
        yield Benchmark(f"{kind}, {model}, ModelFest", command, write_inputs)
    simulations: tuple[tuple[str, Json], ...] = (
        ("cascade", {"kind": "relations", "accept": ["dipper", "band_pass"]}),
        ("cascade", {"kind": "contrast-response"}),
        ("wilson-cowan", {"kind": "relations", "accept": ["oscillation"]}),
        *((name, {"kind": "defocus"}) for name in ("noisy-or", "exact-bayes", "particle-filter")),
    )
    for model, objective in simulations:
        write_inputs = partial(write_study, model, objective)
        yield Benchmark(f"{objective['kind']}, {model}", "evaluate study.toml", write_inputs)
    write_inputs = partial(write_dataset_study, "cascade", "redundancy", "natural")
    yield Benchmark(
        "redundancy, cascade, van Hateren's images", "evaluate study.toml", write_inputs
    )
