"""Exports a network with dynamic dimensions, and checks the file against PyTorch at other sizes."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import engines
from bench.case import Array, Tensors, relative_error
from bench.models.networks import Network, Shapes

_ERROR_BOUND = 1e-4
# No size is 0 or 1 and no two are equal, or an exporter could take that for a rule.
_TRACED = {"batch": 2, "length": 3, "past": 7, "total": 10, "source": 9, "height": 196, "width": 252}
_CHECKED = (
    {"batch": 1, "length": 5, "past": 0, "total": 5, "source": 4, "height": 224, "width": 224},
    {"batch": 3, "length": 1, "past": 11, "total": 12, "source": 13, "height": 154, "width": 98},
)


def export(network: Network, exporter: str, path: Path) -> None:
    module = network.create()
    axes = [{i: dim for i, dim in enumerate(shape) if isinstance(dim, str)} for shape in network.inputs.values()]
    options: dict[str, Any]
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": (tuple(axes),), "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": dict(zip(network.inputs, axes, strict=True)), "opset_version": 17}
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they say that a trace may not hold at other sizes, which is checked below
        example = _arguments(_feeds(network.inputs, _TRACED))
        torch.onnx.export(
            module, example, str(path), input_names=[*network.inputs], output_names=network.outputs, **options
        )
        run = engines.loader(engines.ONNX_RUNTIME)(path, torch.get_num_threads())
        for sizes in _CHECKED:
            feeds = _feeds(network.inputs, sizes)
            expected = {name: y.numpy() for name, y in zip(network.outputs, module(*_arguments(feeds)), strict=True)}
            error = relative_error(run(feeds), expected)
            if error > _ERROR_BOUND:
                raise SystemExit(f"{path.name} differs from PyTorch by {error:.1e} at {sizes}")


def _arguments(feeds: Tensors) -> tuple[torch.Tensor, ...]:
    return tuple(map(torch.from_numpy, feeds.values()))


def _feeds(inputs: Shapes, sizes: dict[str, int]) -> Tensors:
    rng = np.random.default_rng(0)

    def values(name: str, shape: list[int]) -> Array:
        if name.endswith("_ids"):
            return rng.integers(1, 1000, shape)
        if name.endswith("_mask"):
            mask = np.ones(shape, np.int64)
            mask[1:, 0] = 0
            return mask
        return rng.normal(0, 0.5, shape).astype(np.float32)

    return {
        name: values(name, [sizes[dim] if isinstance(dim, str) else dim for dim in shape])
        for name, shape in inputs.items()
    }
