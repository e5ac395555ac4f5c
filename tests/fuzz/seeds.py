"""Writes the fuzzers' first inputs into a folder: the models that the tests load, and the frameworks' small cases."""

import hashlib
import io
import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx.numpy_helper
import pytest

import planish

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/python"))
os.environ.pop("PLANISH_CORPUS", None)

SEPARATOR = b"\n--part--\n"
LARGEST = 24_000
MODELS_PER_TEST = 6
TESTS = [
    "ops_*",
    "odd_operands",
    "onnx_reader",
    "onnx_opsets",
    "onnx_files",
    "traps",
    "tflite_operators",
    "tflite_graphs",
    "tflite_files",
]
KEYS = {"inputs": "input", "outputs": "output", "signature": "signature"}


def save(fuzzer, content):
    if len(content) <= LARGEST:
        folder = Path(sys.argv[1], fuzzer)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


def save_model(fuzzer, options, *files):
    """The files are those that fuzz_model.c names; each is bytes, or a path that need not exist."""
    lines = [f"shape {name}={','.join(map(str, shape))}" for name, shape in (options.get("shapes") or {}).items()]
    for option, key in KEYS.items():
        lines += [f"{key} {value}" for value in np.atleast_1d(options.get(option) or [])]
    parts = [file if isinstance(file, bytes) else file.read_bytes() if file.is_file() else b"" for file in files]
    save(fuzzer, SEPARATOR.join(["\n".join(lines).encode(), *parts]))


class ModelRecorder:
    """A pytest plug-in that saves what a test loads, and ends the test once it has enough."""

    @pytest.fixture(autouse=True)
    def record(self, monkeypatch):
        load, seen = planish.load, set()

        def recording_load(source, **options):
            is_path = isinstance(source, Path) and source.is_file()
            if is_path or isinstance(source, bytes):
                content = source.read_bytes() if is_path else source
                fuzzer = "tflite" if content[4:8] in (b"TFL3", b"CIR0") else "onnx"
                save_model(fuzzer, options, content, source.with_name("w.bin") if is_path else b"")
                seen.add(content)
            if len(seen) == MODELS_PER_TEST:
                pytest.skip()
            return load(source, **options)

        monkeypatch.setattr(planish, "load", recording_load)


def save_framework_cases():
    from support import CACHE

    for path in (CACHE / "frameworks").glob("*/small/*/case.json"):
        framework, facts = path.parts[-4], json.loads(path.read_text())
        model = Path(facts["model"])
        if not model.is_relative_to(path.parent):
            continue  # someone else's model
        files = sorted(file for file in path.parent.rglob("*") if file.name not in ("case.json", "fingerprint.pb"))

        def first(*suffixes, files=files):
            return next((file for file in files if file.suffix.startswith(suffixes)), b"")

        graph, weights = first(".json", ".pdmodel", ".pb", ".meta"), first(".params", ".pdiparams")
        save_model(framework, facts["options"], graph, weights, first(".index"), first(".data"))


def save_tensors():
    numbers = np.arange(6).reshape(2, 3)
    for dtype in ("?", "i1", "<u2", ">i4", "i8", "f2", "f4", ">f8", "c8", ">c16", "S3", "<U2", ">U2"):
        for version, order in (((1, 0), "C"), ((3, 0), "F")):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, numbers.astype(dtype, order=order), version)
            save("tensor", stream.getvalue())
    for code in onnx.helper.get_all_tensor_dtypes():
        is_text = code == onnx.TensorProto.STRING
        array = numbers.astype(str if is_text else onnx.helper.tensor_dtype_to_np_dtype(code))
        save("tensor", onnx.numpy_helper.from_array(array, "x").SerializeToString())
        save("tensor", onnx.helper.make_tensor("x", code, array.shape, array.ravel().tolist()).SerializeToString())


save_tensors()
save_framework_cases()
files = [str(file) for name in TESTS for file in sorted(ROOT.glob(f"tests/python/test_{name}.py"))]
sys.exit(pytest.main(["-q", *files], [ModelRecorder()]))
