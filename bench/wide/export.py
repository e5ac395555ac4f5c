"""`python -m bench.wide.export NAME...` writes these architectures into the cache, with seeded random weights."""

import sys

import torch

from bench import networks, wide
from bench.export import write_onnx
from bench.wide import first, second

_CALIBRATION_BATCH = 8
_TRACED_BATCH = 2  # a batch of one could be mistaken for an axis that broadcasts


def main() -> None:
    paths = {case.path.stem: case.path for case in wide.cases()}
    for name in sys.argv[1:]:
        print(f"building {paths[name]}", file=sys.stderr)
        torch.manual_seed(0)
        network = (first.NETWORKS | second.NETWORKS)[name]()
        networks.randomize(network, wide.feeds(name, _CALIBRATION_BATCH, seed=1000))
        write_onnx(network, wide.feeds(name, _TRACED_BATCH, seed=0), paths[name], dynamic_batch=True)


if __name__ == "__main__":
    main()
