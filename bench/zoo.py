"""The twelve models that speed is judged on. `python -m bench.zoo [NAME]...` builds them into the cache."""

import sys
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from bench import cache
from bench.case import Array, Case, Tensors, select

ERROR_BOUND = 1e-4


def cases() -> list[Case]:
    """Every model of the zoo, built or not: see `build_missing`."""
    return [
        _case("resnet18", 3.63, _image),
        _case("resnet50", 8.18, _image),
        _case("mobilenet-v2", 0.60, _image),
        _case("mobilenet-v3-large", 0.43, _image),
        _case("efficientnet-b0", 0.77, _image),
        _case("shufflenet-v2", 0.29, _image),
        _case("convnext-tiny", 8.91, _image),
        _case("vit-base", 35.1, _image),
        _case("minilm-16", 0.34, partial(_sentence, 16)),
        _case("minilm-128", 2.87, partial(_sentence, 128)),
        _case("bert-base-128", 22.4, partial(_sentence, 128)),
        _case("whisper-tiny-encoder", 36.9, _spectrogram),
    ]


def build_missing(wanted: Iterable[Case]) -> None:
    """Export the models that are not in the cache yet."""
    cache.build("bench.export", [case.name for case in wanted if not case.path.exists()])


def _case(name: str, gflop: float, feeds: Callable[[int], Tensors]) -> Case:
    return Case(name, cache.folder() / "zoo" / f"{name}.onnx", feeds, ERROR_BOUND, gflop)


def _image(seed: int) -> Tensors:
    """Noise at several scales: white noise alone pools to nearly the same features whatever the seed."""
    rng = np.random.default_rng(seed)

    def squares(side: int) -> Array:
        count = 224 // side
        return rng.normal(0, rng.uniform(0.2, 0.7), (1, 3, count, count)).repeat(side, 2).repeat(side, 3)

    return {"image": np.sum([squares(side) for side in (1, 4, 14, 56, 224)], axis=0).astype(np.float32)}


def _sentence(length: int, seed: int) -> Tensors:
    """Random words of BERT's vocabulary, with some padding so that the mask matters."""
    rng = np.random.default_rng(seed)
    position = np.arange(length)[None]
    used = length - int(rng.integers(1, length // 4))
    mask = (position < used).astype(np.int64)
    words = rng.integers(2000, 30000, (1, length))
    words[0, [0, used - 1]] = 101, 102  # [CLS] and [SEP]
    return {"input_ids": words * mask, "attention_mask": mask, "token_type_ids": (position >= used // 2) * mask}


def _spectrogram(seed: int) -> Tensors:
    """Thirty seconds of noise, in the range of Whisper's log-mel features."""
    return {"input_features": np.random.default_rng(seed).normal(0, 0.4, (1, 80, 3000)).astype(np.float32)}


if __name__ == "__main__":
    build_missing(select(cases(), sys.argv[1:]))
