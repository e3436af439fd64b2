"""Benchmarks of motion models: a translating image, a pursuit fit and the Middlebury data set."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from speed.benchmark import (
    Array,
    Benchmark,
    Json,
    Peer,
    find_data,
    make_statistic_getter,
    write_study,
    write_table,
)
from speed.images import make_natural_image

# Maps the image derivatives with respect to x, y and t to the x and y components of the flow.
FlowEstimator = Callable[[Array, Array, Array], tuple[Array, Array]]
FRAME_INTERVAL_MS = 10
PURSUIT_TIME_CONSTANT_MS = 50


def write_video_study(
    model: Json | str, column_count: int, row_count: int, frame_count: int
) -> None:
    import cv2

    scene = cv2.GaussianBlur(
        make_natural_image(column_count, row_count, 0)[..., 0], None, 2
    ).astype(np.uint8)
    Path("frames").mkdir()
    for k in range(frame_count):
        cv2.imwrite(f"frames/{k:05}.pgm", np.roll(scene, (-k, k), (0, 1)))
    write_study(model, {"kind": "motion", "movie": [{"name": "drift", "frames": "frames"}]})


def compute_early_angle(estimate_flow: FlowEstimator, with_opencv: bool = False) -> float:
    """Process every frame, and return the pursuit direction after the third step, in degrees."""
    import cv2

    def differentiate(image: Array, axis: int) -> Array:
        if with_opencv:
            return cv2.Sobel(
                image, -1, axis, 1 - axis, ksize=1, scale=0.25, borderType=cv2.BORDER_REPLICATE
            )
        padded = np.pad(image, 1, "edge")
        return (
            padded[1:-1, 2:] - padded[1:-1, :-2] if axis else padded[2:, 1:-1] - padded[:-2, 1:-1]
        ) / 4

    previous_frame, eye_velocities = None, [0j]
    for path in sorted(Path("frames").iterdir()):
        frame = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) * np.float32(1 / 255)
        if previous_frame is not None:
            frame_sum = previous_frame + frame
            flow_x, flow_y = estimate_flow(
                differentiate(frame_sum, 1), differentiate(frame_sum, 0), frame - previous_frame
            )
            mean_flow = complex(np.mean(flow_x), -np.mean(flow_y))
            decay = np.exp(-FRAME_INTERVAL_MS / PURSUIT_TIME_CONSTANT_MS)
            eye_velocities.append(mean_flow + (eye_velocities[-1] - mean_flow) * decay)
        previous_frame = frame
    return float(np.degrees(np.angle(eye_velocities[3])))


def make_least_squares_estimator(pool: Callable[[Array], Array], penalty: float) -> FlowEstimator:
    def estimate_flow(dx: Array, dy: Array, dt: Array) -> tuple[Array, Array]:
        xx, xy, yy, xt, yt = (
            pool(a * b) for a, b in ((dx, dx), (dx, dy), (dy, dy), (dx, dt), (dy, dt))
        )
        xx, yy = xx + penalty, yy + penalty
        determinant = xx * yy - xy * xy
        return (xy * yt - yy * xt) / determinant, (xy * xt - xx * yt) / determinant

    return estimate_flow


def run_numpy_lucas_kanade(sigma: float) -> float:
    from scipy import ndimage

    return compute_early_angle(
        make_least_squares_estimator(
            lambda x: ndimage.gaussian_filter(x, sigma, mode="mirror"), 1e-6
        )
    )


def run_opencv_lucas_kanade(sigma: float) -> float:
    import cv2

    return compute_early_angle(
        make_least_squares_estimator(lambda x: cv2.GaussianBlur(x, None, sigma), 1e-6), True
    )


def estimate_horn_schunck_flow(dx: Array, dy: Array, dt: Array) -> tuple[Array, Array]:
    gradients = np.stack([dx, dy])
    update_gains = gradients / (0.05**2 + dx * dx + dy * dy)
    padded_flow = np.zeros((2, dx.shape[0] + 2, dx.shape[1] + 2), np.float32)
    for _ in range(200):
        padded_flow[:, 0], padded_flow[:, -1] = padded_flow[:, 1], padded_flow[:, -2]
        padded_flow[..., 0], padded_flow[..., -1] = padded_flow[..., 1], padded_flow[..., -2]
        neighbor_mean = (
            padded_flow[:, :-2, 1:-1]
            + padded_flow[:, 2:, 1:-1]
            + padded_flow[:, 1:-1, :-2]
            + padded_flow[:, 1:-1, 2:]
        ) * 0.25
        padded_flow[:, 1:-1, 1:-1] = neighbor_mean - update_gains * (
            dx * neighbor_mean[0] + dy * neighbor_mean[1] + dt
        )
    return padded_flow[0, 1:-1, 1:-1], padded_flow[1, 1:-1, 1:-1]


def write_pursuit_study() -> None:
    time_ms = np.arange(0, 500.0)
    write_table(
        movie="diamond2", time_ms=time_ms, vx=10 * (1 - np.exp(-(time_ms - 90).clip(0) / 60))
    )
    write_study("weiss", {"kind": "pursuit", "data": "data.csv"}, optimizer={"max_gradients": 5})


def list_benchmarks() -> Iterator[Benchmark]:
    def make_peer(name: str, run: Callable[[], float]) -> Peer:
        return Peer(name, run, make_statistic_getter("drift.early"), 2e-3)

    def make_benchmark(
        title: str, model: Json | str, size: tuple[int, int, int], *peers: Peer
    ) -> Benchmark:
        name = "motion, {}, {} x {}, {} frames".format(title, *size)
        return Benchmark(
            name, "evaluate study.toml", partial(write_video_study, model, *size), peers
        )

    small, medium, long, large = (64, 64, 51), (251, 257, 51), (251, 257, 510), (3840, 2160, 5)
    for sigma, size in ((4, small), (4, medium), (4, long), (4, large), (30, medium)):
        yield make_benchmark(
            f"lucas-kanade over {sigma} px",
            {"name": "lucas-kanade", "parameters": {"sigma": {"start": sigma}}},
            size,
            make_peer("OpenCV", partial(run_opencv_lucas_kanade, sigma)),
            make_peer("NumPy", partial(run_numpy_lucas_kanade, sigma)),
        )
    for size in (small, medium):
        yield make_benchmark(
            "horn-schunck",
            "horn-schunck",
            size,
            make_peer("NumPy", partial(compute_early_angle, estimate_horn_schunck_flow)),
        )
    yield make_benchmark(
        "weiss",
        "weiss",
        long,
        make_peer(
            "OpenCV", partial(compute_early_angle, make_least_squares_estimator(np.sum, 10), True)
        ),
    )
    for model in ("simoncelli-heeger", "bayerl-neumann", "tlapale"):
        for size in (medium, long):
            yield make_benchmark(model, model, size)
    yield Benchmark("pursuit, weiss, 500 rows", "fit study.toml", write_pursuit_study)
    yield Benchmark(
        "true-flow, horn-schunck, Middlebury",
        "evaluate study.toml",
        lambda: write_study(
            "horn-schunck", {"kind": "true-flow", "data": str(find_data("motion/middlebury"))}
        ),
    )
