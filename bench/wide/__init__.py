"""Twenty architectures beyond the zoo, each at two batch sizes. They show whether speed carries over to new models.

There are two sets, `a-` and `b-`, so that one can be left unseen while kernels are tuned on the other.
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from bench import cache
from bench.case import Array, Case, Tensors

ERROR_BOUND = 1e-3
VOCABULARY = 4000
_BATCHES = (1, 16)

_Source = Callable[[np.random.Generator, int], Array]  # takes the batch size


def cases() -> list[Case]:
    """Built or not: see `build_missing`. The cases of one architecture share a file with a dynamic batch axis."""
    folder = cache.folder() / "wide"
    return [
        Case(f"{name}-x{batch:02}", folder / f"{name}.onnx", partial(_feeds, inputs, batch), ERROR_BOUND)
        for name, inputs in _INPUTS.items()
        for batch in _BATCHES
    ]


def build_missing(wanted: Iterable[Case]) -> None:
    """Export the models that are not in the cache yet."""
    cache.build("bench.wide.export", sorted({case.path.stem for case in wanted if not case.path.exists()}))


def feeds(architecture: str, batch: int, seed: int) -> Tensors:
    return _feeds(_INPUTS[architecture], batch, seed)


def _feeds(inputs: dict[str, _Source], batch: int, seed: int) -> Tensors:
    rng = np.random.default_rng(seed)
    return {name: source(rng, batch) for name, source in inputs.items()}


def _noise(*shape: int) -> _Source:
    """Each sample has its own strength and offsets along the first axis, or all would pool to the same features."""

    def draw(rng: np.random.Generator, batch: int) -> Array:
        ones = [1] * len(shape)
        noise = rng.uniform(0.5, 1.2, (batch, *ones)) * rng.normal(0, 1, (batch, *shape))
        return (noise + rng.normal(0, 0.5, (batch, shape[0], *ones[1:]))).astype(np.float32)

    return draw


def _tokens(length: int) -> _Source:
    return lambda rng, batch: rng.integers(0, VOCABULARY, (batch, length))


_INPUTS: dict[str, dict[str, _Source]] = {
    "a-unet": {"image": _noise(3, 128, 128)},
    "a-retinanet": {"image": _noise(3, 192, 192)},
    "a-swin": {"image": _noise(3, 224, 224)},
    "a-wav2vec2": {"sound": _noise(32000)},
    "a-video-resnet": {"clip": _noise(3, 8, 56, 56)},
    "a-regnet": {"image": _noise(3, 224, 224)},
    "a-densenet": {"image": _noise(3, 160, 160)},
    "a-inception": {"image": _noise(3, 224, 224)},
    "a-style-transfer": {"image": _noise(3, 128, 128)},
    "a-llama": {"tokens": _tokens(128), "mask": lambda rng, batch: np.ones((batch, 128), np.int64)},
    "b-diffusion-unet": {"latent": _noise(4, 32, 32), "time": _noise(1)},
    "b-deeplab": {"image": _noise(3, 256, 256)},
    "b-mobilevit": {"image": _noise(3, 256, 256)},
    "b-lstm-tagger": {"tokens": _tokens(96)},
    "b-super-resolution": {"image": _noise(3, 48, 48)},
    "b-mixer": {"image": _noise(3, 224, 224)},
    "b-segformer": {"image": _noise(3, 256, 256)},
    "b-yolo": {"image": _noise(3, 320, 320)},
    "b-conformer": {"features": _noise(400, 80)},
    "b-tabular": {"categories": _tokens(26), "numbers": _noise(13)},
}
