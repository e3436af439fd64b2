"""Writes synthetic input files for the documentation's snippets to the working directory."""

import struct
import zlib
from pathlib import Path

import numpy as np
from conftest import write_table

CURVE_PARAMETERS = {"peak": 50, "n": 2, "c50": 0.2}


def write_png(path, pixels):
    """Writes the 2-D array `pixels` as 8-bit greyscale."""

    def encode_chunk(chunk_type, payload):
        body = chunk_type + payload
        return struct.pack(">I", len(payload)) + body + struct.pack(">I", zlib.crc32(body))

    height, width = pixels.shape
    scanlines = np.pad(pixels.clip(0, 255).astype(np.uint8), ((0, 0), (1, 0))).tobytes()
    Path(path).write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + encode_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
        + encode_chunk(b"IDAT", zlib.compress(scanlines))
        + encode_chunk(b"IEND", b"")
    )


def read_png_size(path):
    """Returns (width, height)."""
    content = Path(path).read_bytes()
    assert content.startswith(b"\x89PNG"), f"{path} is not a PNG file"
    return struct.unpack(">II", content[16:24])


def make_texture(seed, size):
    y, x = np.mgrid[:size, :size]
    noise = np.random.default_rng(seed).normal(0, 8, (size, size))
    return 120 + 60 * np.sin(0.3 * y + 0.1 * seed * x) + noise


def write_image_pairs(reference_count=5, level_count=3, size=32):
    """Returns the columns `reference`, `distorted` and `mos` of images with added noise."""
    generator = np.random.default_rng(1)
    columns = {"reference": [], "distorted": [], "mos": []}
    for index in range(reference_count):
        reference = make_texture(index, size)
        write_png(f"{index}.png", reference)
        for level in range(1, level_count + 1):
            noise = generator.normal(0, 8 * level, reference.shape)
            write_png(f"{index}-{level}.png", reference + noise)
            columns["reference"].append(f"{index}.png")
            columns["distorted"].append(f"{index}-{level}.png")
            columns["mos"].append(7 - level**0.8 + generator.normal(0, 0.1))
    return columns


def write_contrast_response(path):
    """Samples the Naka-Rushton function at CURVE_PARAMETERS, with normal noise of SD 0.5."""
    peak, n, c50 = CURVE_PARAMETERS.values()
    contrast = np.geomspace(0.02, 1, 24)
    noise = np.random.default_rng(1).normal(0, 0.5, contrast.size)
    rate = peak * contrast**n / (contrast**n + c50**n) + noise
    write_table(path, {"contrast": contrast, "rate": rate, "sd": np.full(contrast.size, 0.5)})


def write_dipper(path):
    """Samples the thresholds of the transducer c^2.4 / (1 + c^2), with c in percent."""
    contrast = np.linspace(0, 100, 100_001)
    response = contrast**2.4 / (1 + contrast**2)
    pedestal = np.array([0, 0.25, 0.5, 1, 2, 4, 8, 16, 32])
    increment = np.interp(np.interp(pedestal, contrast, response) + 0.3, response, contrast)
    noise = np.random.default_rng(1).normal(0, 0.3, pedestal.size)
    columns = {
        "pedestal_percent": pedestal,
        "threshold_db": 20 * np.log10((increment - pedestal) / 100) + noise,
        "se_db": np.full(pedestal.size, 0.5),
    }
    write_table(path, columns)


def write_fixations(path, image_count=4, observer_count=3, fixation_count=10, size=128):
    """Writes random walks with short steps, and their images."""
    generator = np.random.default_rng(1)
    rows = []
    for image_index in range(image_count):
        write_png(f"{image_index}.png", make_texture(image_index, size))
        for observer in range(observer_count):
            steps = generator.laplace(0, 8, (fixation_count, 2))
            for index, (x, y) in enumerate((size / 2 + steps.cumsum(axis=0)).clip(1, size)):
                rows.append((f"{image_index}.png", observer, index + 1, x, y))
    names = ("image", "observer", "index", "x", "y")
    write_table(path, dict(zip(names, zip(*rows, strict=True), strict=True)))


def write_plaid_frames(directory, frame_count=50, size=48):
    """Writes a plaid that moves up by 0.5 pixels per frame."""
    Path(directory).mkdir()
    y, x = np.mgrid[:size, :size]
    for index in range(frame_count):
        shifted_y = y + 0.5 * index
        plaid = np.sin(0.3 * (shifted_y + x)) + np.sin(0.3 * (shifted_y - x))
        write_png(f"{directory}/{index}.png", 128 + 50 * plaid)
