"""Writes zoo models as ONNX, the way users usually do. `python -m bench.export NAME...` replaces cached files."""

import logging
import os
import sys
import warnings

import torch

from bench import networks, zoo
from bench.case import Case, select


def export(case: Case) -> None:
    feeds = case.feeds(0)
    case.path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = case.path.with_suffix(f".{os.getpid()}.tmp")
    try:
        with torch.no_grad(), warnings.catch_warnings():
            # Shapes are static here, so tracing loses nothing when it records them as constants.
            warnings.filterwarnings("ignore", "Converting a tensor to a Python|torch.tensor results are registered")
            warnings.simplefilter("ignore", DeprecationWarning)  # most published files came from this exporter
            warnings.filterwarnings("ignore", "Exporting aten::index")  # it concerns negative indices only
            torch.onnx.export(
                networks.create(case),
                tuple(torch.from_numpy(array) for array in feeds.values()),
                str(unfinished),
                input_names=list(feeds),
                output_names=["output"],
                opset_version=17,
                dynamo=False,
            )
        unfinished.replace(case.path)
    finally:
        unfinished.unlink(missing_ok=True)


def main() -> None:
    logging.getLogger("transformers").setLevel(logging.ERROR)  # it would list the heads that we leave out on purpose
    for case in select(zoo.cases(), sys.argv[1:]):
        print(f"building {case.path}", file=sys.stderr)
        export(case)


if __name__ == "__main__":
    main()
