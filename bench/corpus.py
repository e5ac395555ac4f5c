"""Other people's ONNX and TFLite models, as listed in `$PLANISH_CORPUS/MANIFEST.tsv`."""

import csv
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bench.case import Array, Case, Tensors

ERROR_BOUND = 1e-3
QUANTIZED_ERROR_BOUND = 5e-2

_Shape = tuple[int, ...]
_Source = Callable[[np.random.Generator, _Shape], Array]


def cases(suffix: str = ".onnx") -> list[Case]:
    """The manifest's models of one format, each named after its folder; none if `PLANISH_CORPUS` is unset."""
    folder = os.environ.get("PLANISH_CORPUS")
    if not folder:
        return []
    root = Path(folder).resolve()
    with (root / "MANIFEST.tsv").open(encoding="utf-8", newline="") as manifest:
        rows = csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [_case(root, row) for row in rows if row["path"].endswith(suffix)]


def _case(root: Path, row: dict[str, str]) -> Case:
    path = root / row["path"]
    name = path.parent.name
    bound = QUANTIZED_ERROR_BOUND if "quantized" in row["notes"] else ERROR_BOUND
    label = name if path.suffix == ".onnx" else name + path.suffix
    return Case(label, path, partial(_feeds, name, row["inputs"]), bound)


def _feeds(model: str, specs: str, seed: int) -> Tensors:
    rng = np.random.default_rng(seed)
    feeds = {}
    for spec in specs.split(","):
        name, dimensions, dtype = spec.rsplit(":", 2)  # from the right: a name may hold colons
        shape = () if dimensions == "scalar" else tuple(map(int, dimensions.split("x")))
        source = _SOURCES.get((model, name), _noise)
        feeds[name] = source(rng, shape).astype(dtype, order="C")
    return feeds


def _noise(rng: np.random.Generator, shape: _Shape) -> Array:
    return rng.uniform(-1, 1, shape)


def _photograph(rng: np.random.Generator, shape: _Shape) -> Array:
    """A random crop of a portrait, as NCHW RGB in 0..255. Detectors find nothing in noise, which proves nothing."""
    from skimage import data, transform  # slow to import, and most models do not need it

    top, left = rng.integers(0, 48, 2)
    crop = data.astronaut()[top : top + 320, left : left + 400]  # type: ignore[no-untyped-call, unused-ignore]
    pixels = transform.resize(crop, shape[2:], preserve_range=True)  # type: ignore[no-untyped-call, unused-ignore]
    return np.broadcast_to(pixels.transpose(2, 0, 1), shape)


def _photograph_channels_last(rng: np.random.Generator, shape: _Shape) -> Array:
    return _photograph(rng, (shape[0], shape[3], *shape[1:3])).transpose(0, 2, 3, 1)


def _note(rng: np.random.Generator, shape: _Shape) -> Array:
    """A note with overtones over faint noise, at 22,050 samples a second."""
    phase = 2 * np.pi * rng.uniform(200, 600) / 22050 * np.arange(np.prod(shape)).reshape(shape)
    overtones: Array = np.sum([np.sin(k * phase) / k for k in range(1, 6)], axis=0)
    return 0.3 * overtones + rng.normal(0, 0.02, shape)


def _text(rng: np.random.Generator, shape: _Shape) -> Array:
    """The bytes of words from several languages, which leave a file type classifier in doubt."""
    words = ["def", "int", "return", "if", "the", "of", "x", "=", "(", ")", "{", "}", ";", "#", "1,", "\n"]
    size = int(np.prod(shape))
    return np.frombuffer(" ".join(rng.choice(words, size)).encode(), np.uint8, size).reshape(shape)


# The inputs for which noise is invalid or gives a trivial output, by model and input name.
_SOURCES: dict[tuple[str, str], _Source] = {
    ("silero-vad", "sr"): lambda rng, shape: np.full(shape, 16000),
    ("magika", "bytes"): _text,
    ("ultraface-rfb320", "input"): lambda rng, shape: (_photograph(rng, shape) - 127) / 128,
    ("yunet-dynamic", "input"): lambda rng, shape: _photograph(rng, shape)[:, ::-1],  # BGR
    ("pizza-int8", "images"): lambda rng, shape: _photograph(rng, shape) / 255,
    ("resnet8-float", "input_1"): _photograph_channels_last,
    ("vww-int8", "input_1_int8"): lambda rng, shape: _photograph_channels_last(rng, shape) * rng.uniform(0.1, 1) - 128,
    ("blazeface-short", "input"): lambda rng, shape: _photograph_channels_last(rng, shape) / 127.5 - 1,
    ("selfie-segmentation", "input_1"): lambda rng, shape: _photograph_channels_last(rng, shape) / 255,
    ("facemask-ssd", "data_1"): lambda rng, shape: _photograph_channels_last(rng, shape) / 255,
    ("kws-hybrid", "input_1"): lambda rng, shape: rng.normal(0, 3, shape),
    ("dtln-1-quant", "input_2"): lambda rng, shape: rng.exponential(rng.uniform(0.1, 2), shape),  # magnitudes
    ("basic-pitch", "serving_default_input_2:0"): _note,
}
