"""Benchmarks of scanpath models on the OSIE data set, and of the objectives of random walks."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from speed.benchmark import (
    Array,
    Benchmark,
    Json,
    Peer,
    copy_example,
    find_data,
    make_statistic_getter,
    read_table,
    write_study,
)
from speed.images import generate_gabor_bands

# The grid of the fixation density. CELL_SIZE, the offsets and the radii are in pixels.
ROW_COUNT, COLUMN_COUNT, CELL_SIZE = 75, 100, 8
OFFSET_Y = CELL_SIZE * np.fft.fftfreq(2 * ROW_COUNT, 0.5 / ROW_COUNT)[:, None]
OFFSET_X = CELL_SIZE * np.fft.fftfreq(2 * COLUMN_COUNT, 0.5 / COLUMN_COUNT)
RADIUS = np.hypot(OFFSET_Y, OFFSET_X)
CLAMPED_RADIUS = np.maximum(RADIUS, CELL_SIZE / 2)
SQUARED_CENTER_DISTANCE = CELL_SIZE**2 * (
    (np.arange(ROW_COUNT)[:, None] - 37) ** 2 + (np.arange(COLUMN_COUNT) - 49.5) ** 2
)


def make_stable_kernel(alpha: float) -> Callable[[float], Array]:
    """Return a function from a scale to the unnormalized 2-D `alpha`-stable density on the grid.

    The density is tabulated by integrating along a contour rotated towards the imaginary axis.
    """
    from scipy import special

    radii = np.geomspace(1e-5, 1e3, 200)
    k = np.geomspace(1e-6, 1e8, 800) * np.exp(0.5j)
    terms = np.exp(-(k**alpha)) * k * k * np.nan_to_num(special.hankel1(0, k * radii[:, None]))
    log_densities = np.log(terms.sum(1).real)
    return lambda scale: np.exp(
        np.interp(np.log(CLAMPED_RADIUS / scale), np.log(radii), log_densities)
    )


def list_kernels() -> list[tuple[Callable[..., Array], list[float]]]:
    """Return the saccade kernels of examples/scanpaths.toml, with their initial values."""

    def evaluate_gaussian(sigma: float) -> Array:
        return np.exp(-0.5 * (RADIUS / sigma) ** 2) / sigma**2

    return [
        (evaluate_gaussian, [150]),
        (lambda c: np.exp(-RADIUS / c), [100]),
        (lambda c: (1 + (RADIUS / c) ** 2) ** -1.5, [80]),
        (lambda c: 1 / (c * c + RADIUS**2), [30]),
        (lambda c, aspect: 1 / (c * c + OFFSET_X**2 + (aspect * OFFSET_Y) ** 2), [30, 1.5]),
        (make_stable_kernel(0.5), [300]),
        (make_stable_kernel(0.3), [2000]),
        (
            lambda narrow_sigma, wide_sigma, odds: (
                odds * evaluate_gaussian(narrow_sigma) + evaluate_gaussian(wide_sigma)
            ),
            [30, 220, 1 / 3],
        ),
        (lambda c, shape: CLAMPED_RADIUS ** (shape - 2) * np.exp(-RADIUS / c), [500, 0.8]),
    ]


def compute_log_energy(image_id: int, bands: Array) -> Array:
    import cv2
    from scipy import fft

    color_image = cv2.imread(str(find_data(f"gaze/stimuli/{image_id}.jpg"))).astype(np.float32)
    gray = cv2.resize(
        cv2.cvtColor(color_image, cv2.COLOR_BGR2GRAY), (200, 150), None, 0, 0, cv2.INTER_AREA
    )
    spectrum = fft.fft2(np.pad(gray, 25, "reflect"))
    energy = sum(abs(fft.ifft2(spectrum * band)) ** 2 for band in bands)
    cells = np.asarray(energy)[25:-25, 25:-25].reshape(ROW_COUNT, 2, COLUMN_COUNT, 2).mean((1, 3))
    return np.log(cells / cells.mean() + 0.01, dtype=float)


def fit_scanpaths_with_scipy() -> float:
    """Return the sum of the held-out bits per fixation of the 21 models of scanpaths.toml."""
    from scipy import fft, optimize

    image, fixation_number, x, y = read_table(
        "image", "index", "x", "y", path=find_data("gaze/fixations.csv")
    )
    row, column = (((v - 0.5) // CELL_SIZE).astype(int) for v in (y, x))
    bands = [band for _, band in generate_gabor_bands((200, 250), np.pi / 2, 9)]

    def make_scorer(parity: int) -> Callable[[Array, Array, float], float]:
        fixation_indices = np.flatnonzero((fixation_number > 0) & (image % 2 == parity))
        image_ids, image_indices = np.unique(image[fixation_indices], return_inverse=True)
        energies = np.array([compute_log_energy(image_id, bands) for image_id in image_ids])

        def compute_bits(kernel: Array, log_bias: Array, saliency_exponent: float) -> float:
            log_weights = (
                saliency_exponent * energies + log_bias
                if saliency_exponent
                else np.zeros((1, ROW_COUNT, COLUMN_COUNT)) + log_bias
            )
            map_indices = image_indices if saliency_exponent else 0
            if kernel is None:
                log_normalized_kernel = -np.log(np.exp(log_weights).sum((1, 2)))[map_indices]
            else:
                normalizers = fft.irfft2(
                    fft.rfft2(np.exp(log_weights), kernel.shape) * fft.rfft2(kernel)
                )
                kernel_values = kernel[
                    row[fixation_indices] - row[fixation_indices - 1],
                    column[fixation_indices] - column[fixation_indices - 1],
                ]
                log_normalized_kernel = np.log(
                    kernel_values
                    / normalizers[
                        map_indices, row[fixation_indices - 1], column[fixation_indices - 1]
                    ]
                )
            return float(
                np.mean(
                    log_weights[map_indices, row[fixation_indices], column[fixation_indices]]
                    + log_normalized_kernel
                )
                / np.log(2)
                + np.log2(ROW_COUNT * COLUMN_COUNT)
            )

        return compute_bits

    score_training, score_test = make_scorer(0), make_scorer(1)

    def fit_and_score(
        make_terms: Callable[..., tuple[Array, Array]],
        initial_values: list[float],
        has_saliency: bool,
    ) -> float:
        def make_arguments(p: Array) -> tuple[Array, Array, float]:
            return *make_terms(*np.exp(p[has_saliency:])), np.exp(p[0]) if has_saliency else 0

        initial_point = np.log([0.5] * has_saliency + initial_values)
        optimum = optimize.minimize(
            lambda p: -score_training(*make_arguments(p)), initial_point, method="L-BFGS-B"
        ).x
        return score_test(*make_arguments(optimum))

    variants = [
        (partial(lambda f, *p: (f(*p), 0), kernel), initial_values)
        for kernel, initial_values in list_kernels()
    ]
    variants.append(
        (partial(lambda sigma: (None, -0.5 * SQUARED_CENTER_DISTANCE / sigma**2)), [250])
    )
    saliency_only_bits = fit_and_score(lambda: (None, 0), [], True)
    return saliency_only_bits + sum(
        fit_and_score(*variant, uses_saliency)
        for variant in variants
        for uses_saliency in (False, True)
    )


def sum_held_out_bits(result: Json) -> float:
    return float(sum(f["objectives"][1]["statistics"]["bits_per_fixation"] for f in result["fits"]))


def compute_relaxation_time() -> float:
    """Return the median relaxation time of a Cauchy random walk over 200 saliency fields.

    The time of a Gaussian walk is computed too, so that the workload equals visfit's.
    """
    from scipy import linalg

    generator, offsets = (
        np.random.default_rng(0),
        np.arange(256) + 256 * np.arange(-32, 32)[:, None],
    )
    distributions = 1 / (4 + offsets**2), np.exp(-(offsets**2) / (2 * 2 * 256 / np.pi))
    step_matrices = [linalg.circulant(distribution.sum(0)) for distribution in distributions]
    relaxation_times = []
    for _ in range(200):
        field = np.fft.irfft(
            [0, *(generator.normal(size=(127, 2)) @ [1, 1j] / np.arange(1, 128)), 0]
        )
        saliency = np.exp(field / field.std())
        for matrix in step_matrices:
            symmetrizing_weights = np.sqrt(saliency / (matrix @ saliency))
            second_eigenvalue = linalg.eigvalsh(
                symmetrizing_weights[:, None] * matrix * symmetrizing_weights,
                subset_by_index=[254, 254],
            )[0]
            relaxation_times.append(-1 / np.log(second_eigenvalue))
    return float(np.median(relaxation_times[::2]))


def compute_search_efficiency() -> float:
    from scipy import linalg

    survival = 1 / np.arange(1, 1001)
    transitions = linalg.toeplitz([0, *-np.diff(survival[:999]) / 2])
    expected_path_lengths = np.cumsum(survival)[:999]
    return float(
        1000
        / linalg.solve(
            np.eye(999) - transitions, (expected_path_lengths + expected_path_lengths[::-1]) / 2
        )[0]
    )


def list_benchmarks() -> Iterator[Benchmark]:
    def write_example(name: str) -> None:
        find_data("gaze")
        copy_example(name)

    scipy_peer = Peer("SciPy", fit_scanpaths_with_scipy, sum_held_out_bits, 1e-3)
    yield Benchmark(
        "scanpaths, 21 models, OSIE",
        "fit study.toml",
        partial(write_example, "scanpaths.toml"),
        (scipy_peer,),
    )
    yield Benchmark(
        "relaxation, walk, 200 fields",
        "evaluate study.toml",
        partial(write_study, {"name": "walk", "steps": "cauchy"}, {"kind": "relaxation"}),
        (
            # The tolerance covers the difference between visfit's random fields and the peer's.
            Peer("SciPy", compute_relaxation_time, make_statistic_getter("tau"), 0.15),
        ),
    )
    yield Benchmark(
        "search, walk",
        "evaluate study.toml",
        partial(write_study, "walk", {"kind": "search"}),
        (
            Peer(
                "SciPy", compute_search_efficiency, make_statistic_getter("efficiency_revisitable")
            ),
        ),
    )
