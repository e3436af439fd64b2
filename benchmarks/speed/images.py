"""Benchmarks of image models, on synthetic images with a natural power spectrum."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from speed.benchmark import Array, Benchmark, Json, Peer, read_table, write_study, write_table

# Column count, row count, pair count and file extension.
DATASETS = [
    (64, 64, 400, "bmp"),
    (509, 383, 40, "bmp"),
    (509, 383, 400, "bmp"),
    (509, 383, 40, "png"),
    (3840, 2160, 4, "bmp"),
]
PAIRS_PER_REFERENCE = 20


def make_natural_image(column_count: int, row_count: int, seed: int) -> Array:
    frequency = (
        np.hypot(np.fft.fftfreq(row_count)[:, None], np.fft.rfftfreq(column_count))
        + 1 / column_count
    )
    noise = np.random.default_rng(seed).normal(size=(3, row_count, column_count))
    field = np.fft.irfft2(np.fft.rfft2(noise + 2 * noise[0]) / frequency, (row_count, column_count))
    return np.clip(128 + 45 * field / field.std(), 0, 255).transpose(1, 2, 0)


def write_pairs(column_count: int, row_count: int, pair_count: int, extension: str) -> None:
    """Write the table of pairs. Benchmarks share the images, in the parent directory."""
    import cv2

    directory = Path(f"../{column_count}-{pair_count}-{extension}")
    reference_paths = [
        directory / f"r{k // PAIRS_PER_REFERENCE}.{extension}" for k in range(pair_count)
    ]
    distorted_paths = [directory / f"d{k}.{extension}" for k in range(pair_count)]
    quantization_steps = 4 + 1.7 * (np.arange(pair_count) % PAIRS_PER_REFERENCE)
    if not directory.exists():
        directory.mkdir()
        for k in range(pair_count):
            if k % PAIRS_PER_REFERENCE == 0:
                reference_image = make_natural_image(column_count, row_count, k)
                cv2.imwrite(str(reference_paths[k]), reference_image.astype(np.uint8))
            cv2.imwrite(
                str(distorted_paths[k]),
                (reference_image // quantization_steps[k] * quantization_steps[k]).astype(np.uint8),
            )
    write_table(
        reference=reference_paths,
        distorted=distorted_paths,
        mos=9 - np.sqrt(quantization_steps) + np.sin(quantization_steps),
    )


def compute_mean_distance(
    extract_features: Callable[[Array], Array], compute_distance: Callable[..., float]
) -> float:
    """Return the mean distance of all pairs. As in visfit, each reference is processed once."""
    import cv2

    def read_features(path: str) -> Array:
        return extract_features(
            cv2.cvtColor(cv2.imread(path).astype(np.float32), cv2.COLOR_BGR2GRAY)
        )

    distances, previous_reference = [], None
    for reference, distorted in zip(*read_table("reference", "distorted"), strict=True):
        if reference != previous_reference:
            reference_features, previous_reference = read_features(reference), reference
        distances.append(compute_distance(reference_features, read_features(distorted)))
    return float(np.mean(distances))


def run_opencv_psnr() -> float:
    import cv2

    return compute_mean_distance(lambda x: x, lambda a, b: cv2.norm(a, b) / 255 / a.size**0.5)


def run_opencv_ssim() -> float:
    import cv2

    def apply_window(x: Array) -> Array:
        return cv2.GaussianBlur(x, (11, 11), 1.5)[5:-5, 5:-5]

    def extract_features(x: Array) -> tuple[Array, Array, Array]:
        mean = apply_window(x)
        return x, mean, apply_window(x * x) - mean * mean

    def compute_distance(a: Array, b: Array) -> float:
        mean_product, c1, c2 = a[1] * b[1], 2.55**2, 7.65**2
        numerator = (2 * mean_product + c1) * (2 * (apply_window(a[0] * b[0]) - mean_product) + c2)
        return float(
            1 - cv2.mean(numerator / ((a[1] ** 2 + b[1] ** 2 + c1) * (a[2] + b[2] + c2)))[0]
        )

    return compute_mean_distance(extract_features, compute_distance)


def run_piq(metric: str) -> float:
    import piq
    import torch

    def compute_distance(a: Array, b: Array) -> float:
        if metric == "gmsd":
            return float(piq.gmsd(a, b, data_range=255))
        if metric == "ssim":
            return 1 - float(piq.ssim(a, b, data_range=255, downsample=False))
        return 1 - float(piq.multi_scale_ssim(a, b, data_range=255))

    with torch.inference_mode():
        return compute_mean_distance(
            lambda x: torch.from_numpy(x.clip(0, 255))[None, None], compute_distance
        )


def run_scipy_wavelets() -> float:
    """Return the PSNR of the reconstruction from Gabor coefficients quantized to 4 bits.

    Like visfit, compute the 4-bit, 3-bit, 2-bit, foveated and exact reconstructions. Unlike visfit,
    compute no coefficient maps.
    """
    import cv2
    from scipy import fft

    gray = cv2.cvtColor(cv2.imread("image.bmp").astype(np.float32), cv2.COLOR_BGR2GRAY) / 255
    spectrum = fft.fft2(gray - gray.mean())
    spectrum_sums, gain = np.zeros((5, *gray.shape), np.complex64), np.zeros(gray.shape, np.float32)
    y_offset, x_offset = np.indices(gray.shape) + 0.5 - np.array(gray.shape)[:, None, None] / 2
    cutoff_frequency = 39.2 * 2.3 / (np.hypot(y_offset, x_offset) / 32 + 2.3) * 2 * np.pi / 32

    def quantize(x: Array, bit_count: int) -> Array:
        step_size = 2 * abs(x).max() / 2**bit_count
        return (np.minimum(np.floor(x / step_size), 2 ** (bit_count - 1) - 1) + 0.5) * step_size

    for frequency, band in generate_gabor_bands(
        gray.shape, np.pi, 3 * int(np.log2(min(gray.shape)) - 1)
    ):
        coefficients = fft.ifft2(spectrum * band)
        quantized_coefficients = [
            quantize(coefficients.real, bit_count) + 1j * quantize(coefficients.imag, bit_count)
            for bit_count in (4, 3, 2)
        ]
        spectrum_sums += band * fft.fft2(
            np.stack(
                [
                    *quantized_coefficients,
                    coefficients * (frequency <= cutoff_frequency),
                    coefficients,
                ]
            )
        )
        gain += band**2
    gain = (gain + np.roll(gain[::-1, ::-1], 1, (0, 1))) / 2
    reconstructions = fft.ifft2(spectrum_sums / np.maximum(gain, 1e-9)).real + gray.mean()
    return float(-10 * np.log10(np.mean((reconstructions[0] - gray) ** 2)))


def generate_gabor_bands(
    shape: tuple[int, ...], max_frequency: float, scale_count: int
) -> Iterator[tuple[float, Array]]:
    frequency_y, frequency_x = (2 * np.pi * np.fft.fftfreq(n).astype(np.float32) for n in shape)
    frequency_y = np.where(
        frequency_y == frequency_y.min(),
        abs(frequency_y) if shape[0] % 2 == 0 else frequency_y,
        frequency_y,
    )[:, None]
    for frequency in max_frequency * 2 ** (-np.arange(scale_count) / 3):
        for angle in np.arange(12) * np.pi / 12:
            cos, sin = (float(2.5 / frequency * f(angle)) for f in (np.cos, np.sin))
            u, v = frequency_x * cos + frequency_y * sin, frequency_y * cos - frequency_x * sin
            yield (
                frequency,
                np.exp(-2 * v * v - (u - 2.5) ** 2 / 2) - np.exp(-2 * v * v - (u * u + 6.25) / 2),
            )


def get_mean_distance(result: Json) -> float:
    return float(np.mean([row["distance"] for row in result["predictions"]]))


def list_benchmarks() -> Iterator[Benchmark]:
    def write_inputs(
        model: Json, dataset: tuple[int, int, int, str], objective: Json | None
    ) -> None:
        write_pairs(*dataset)
        write_study(model, objective, optimizer={"max_gradients": 1})

    def make_benchmark(
        title: str, model: Json, dataset: tuple[int, int, int, str], *peers: Peer
    ) -> Benchmark:
        name = "{}, {} x {}, {} pairs of {}".format(title, *dataset)
        if title.startswith("opinion-scores"):
            scores_objective = {"kind": "opinion-scores", "data": "data.csv"}
            return Benchmark(
                name, "fit study.toml", partial(write_inputs, model, dataset, scores_objective)
            )
        return Benchmark(
            name, "predict study.toml data.csv", partial(write_inputs, model, dataset, None), peers
        )

    def make_piq_peer(metric: str) -> Peer:  # piq pads odd sizes, whereas visfit crops them.
        return Peer("piq", partial(run_piq, metric), get_mean_distance, 0.1)

    for dataset in DATASETS:
        yield make_benchmark(
            "psnr", {"name": "psnr"}, dataset, Peer("OpenCV", run_opencv_psnr, get_mean_distance)
        )
        opencv_peer = Peer("OpenCV", run_opencv_ssim, get_mean_distance, 1e-3)
        yield make_benchmark(
            "ssim",
            {"name": "ssim", "downsample": False},
            dataset,
            opencv_peer,
            make_piq_peer("ssim"),
        )
    for dataset in (DATASETS[0], DATASETS[1], DATASETS[4]):
        yield make_benchmark("gmsd", {"name": "gmsd"}, dataset, make_piq_peer("gmsd"))
        if dataset[0] > 176:  # The five scales of MS-SSIM do not fit in the 64 x 64 images.
            yield make_benchmark("ms-ssim", {"name": "ms-ssim"}, dataset, make_piq_peer("ms-ssim"))
        for name in ("nlpd", "cascade"):
            yield make_benchmark(name, {"name": name}, dataset)
    for dataset in (*DATASETS[:3], DATASETS[4]):
        yield make_benchmark("opinion-scores, a Jacobian of cascade", {"name": "cascade"}, dataset)
    wide_blur = {"stages": ["optics"], "parameters": {"optics.sigma": {"start": 2, "max": 3}}}
    variants: dict[str, Json] = {
        "cascade in colour": {"channels": "opponent", "pooling": "separate"},
        "cascade with wilson-cowan": {"cortex": "wilson-cowan"},
        "cascade with a blur of 64 px": wide_blur,
        "watson-solomon": {"name": "watson-solomon"},
        "neumann": {"name": "neumann", "form": "image"},
    }
    for title, options in variants.items():
        yield make_benchmark(title, {"name": "cascade", **options}, DATASETS[1])

    def write_image(column_count: int, row_count: int) -> None:
        import cv2

        cv2.imwrite("image.bmp", make_natural_image(column_count, row_count, 0).astype(np.uint8))

    scipy_peer = Peer("SciPy", run_scipy_wavelets, lambda result: result["coarse"][0]["psnr"], 0.02)
    for column_count, row_count in ((64, 64), (509, 383)):
        write_wavelet_input = partial(write_image, column_count, row_count)
        yield Benchmark(
            f"wavelets, {column_count} x {row_count}",
            "wavelets image.bmp --force",
            write_wavelet_input,
            (scipy_peer,),
        )
