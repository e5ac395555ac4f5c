"""The cases of the onnx package's back-end suite, in one form. Generating them takes seconds, so they are cached."""

import os
import pickle
import warnings
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import numpy_helper
from support import CACHE

PYTORCH_SETS = ("pytorch-converted", "pytorch-operator")
# The onnx package no longer ships the PyTorch sets. `make test` unpacks an older release here for their sake.
OLD_DATA = CACHE / "old-onnx/onnx/backend/test/data"


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    model: bytes
    data_sets: list  # of (inputs, outputs), each a list of arrays, lists of arrays and Nones
    rtol: float
    atol: float
    is_plain: bool  # its inputs and outputs are tensors, and its nodes are of the default domain


def _normalize(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [_normalize(item) for item in value]
    return None if value is None else np.asarray(value)


def _read_values(folder, role):
    count = len(list(folder.glob(f"{role}_*.pb")))
    return [onnx.load_tensor(folder / f"{role}_{i}.pb") for i in range(count)]


def _convert(case):
    model, data_sets = case.model, case.data_sets
    if model is None:
        folder = Path(case.model_dir)
        model = onnx.load(folder / "model.onnx")
        data_sets = [(_read_values(data, "input"), _read_values(data, "output")) for data in folder.glob("test_data_*")]
    data_sets = [(_normalize(list(inputs)), _normalize(list(outputs))) for inputs, outputs in data_sets]
    graph, name = model.graph, case.name.removeprefix("test_")
    has_tensors = all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output))
    is_plain = has_tensors and not any(node.domain for node in graph.node)
    return Case(case.kind, name, model.SerializeToString(), data_sets, case.rtol, case.atol, is_plain)


def _generate(kind):
    from onnx.backend.test import loader

    with warnings.catch_warnings(action="ignore"):  # the generators overflow and divide by zero on purpose
        cases = loader.load_model_tests(str(OLD_DATA) if kind in PYTORCH_SETS else loader.DATA_DIR, kind)
    return sorted(map(_convert, cases), key=lambda case: case.name)


def is_available(kind):
    return kind not in PYTORCH_SETS or (OLD_DATA / kind).is_dir()


def load_cases(kind):
    cache = CACHE / f"onnx-{onnx.__version__}-numpy-{np.__version__}-ml-{ml_dtypes.__version__}-{kind}.pickle"
    if not cache.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = cache.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps(_generate(kind)))
        partial.replace(cache)
    return pickle.loads(cache.read_bytes())
