"""Writes zoo models as ONNX, the way users usually do. `python -m bench.export NAME...` replaces cached files."""

import logging
import os
import sys
import warnings
from pathlib import Path

import torch

from bench import networks, zoo
from bench.case import Tensors, select


def write_onnx(network: torch.nn.Module, feeds: Tensors, path: Path, dynamic_batch: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        with torch.no_grad(), warnings.catch_warnings():
            # Tracing records sizes as constants where a network tests them, and none tests the batch size.
            warnings.filterwarnings("ignore", "Converting a tensor to a Python|torch.tensor results are registered")
            warnings.simplefilter("ignore", DeprecationWarning)  # most published files came from this exporter
            warnings.filterwarnings("ignore", "Exporting aten::index")  # it concerns negative indices only
            warnings.filterwarnings("ignore", "Constant folding - Only steps=1")
            # An LSTM's zero state grows with the batch.
            warnings.filterwarnings("ignore", "Exporting a model to ONNX with a batch_size")
            torch.onnx.export(
                network,
                tuple(torch.from_numpy(array) for array in feeds.values()),
                str(unfinished),
                input_names=list(feeds),
                output_names=["output"],
                dynamic_axes={name: {0: "batch"} for name in [*feeds, "output"]} if dynamic_batch else None,
                opset_version=17,
                dynamo=False,
            )
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def main() -> None:
    logging.getLogger("transformers").setLevel(logging.ERROR)  # it would list the heads that we leave out on purpose
    for case in select(zoo.cases(), sys.argv[1:]):
        print(f"building {case.path}", file=sys.stderr)
        write_onnx(networks.create(case), case.feeds(0), case.path)


if __name__ == "__main__":
    main()
