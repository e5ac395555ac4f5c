"""Conversions too large for `make test`: the zoo, and a model past protobuf's limit. `make test-conversions`."""

import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import BUILD, make_model, relative_error, run_onnxruntime
from written import newest_opset_that_runs, opset_of

import planish
from bench import litert, zoo


@pytest.mark.parametrize("case", zoo.cases(), ids=lambda case: case.name)
def test_zoo(case, tmp_path, subtests):
    zoo.build_missing([case])
    feeds, out = case.feeds(0), tmp_path / "out.onnx"
    expected = run_onnxruntime(case.path, feeds)
    for opset in (None, 11, 13, newest_opset_that_runs()):
        with subtests.test(opset=opset):
            report = planish.convert(case.path, out, opset=opset, verify=False)
            onnx.checker.check_model(out, full_check=True)
            assert opset_of(onnx.load(out)) == (opset or report.opset.before)
            assert relative_error(run_onnxruntime(out, feeds), expected) <= case.error_bound
    out.unlink()


TABLE_SHAPE = (1 << 18, 1 << 10)  # 1 GiB of floats
ROW_BYTES = 4 * TABLE_SHAPE[1]
TABLE_BYTES = TABLE_SHAPE[0] * ROW_BYTES
ROWS = np.array([0, 77777, TABLE_SHAPE[0] - 1])


@pytest.fixture
def tables(tmp_path):
    """Rows of three tables, which are zeros elsewhere, so that the source takes no room on the disk."""
    names = ["a", "b", "c"]
    nodes = [helper.make_node("Gather", [name, "rows"], [f"of_{name}"]) for name in names]
    model = make_model(nodes, {"rows": ROWS}, [node.output[0] for node in nodes])
    expected = {}
    with (tmp_path / "tables").open("wb") as data:
        for i, name in enumerate(names):
            tensor = model.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=TABLE_SHAPE)
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in (("location", "tables"), ("offset", i * TABLE_BYTES), ("length", TABLE_BYTES)):
                tensor.external_data.add(key=key, value=str(value))
            expected[f"of_{name}"] = np.random.default_rng(i).random((len(ROWS), TABLE_SHAPE[1]), np.float32)
            for row, values in zip(ROWS, expected[f"of_{name}"], strict=True):
                os.pwrite(data.fileno(), values.tobytes(), i * TABLE_BYTES + row * ROW_BYTES)
    (tmp_path / "in.onnx").write_bytes(model.SerializeToString())
    yield tmp_path / "in.onnx", expected
    for path in tmp_path.iterdir():
        path.unlink()


def peak_memory_of(*arguments):
    """Through GNU time, since a child of this process would count our memory as its own."""
    command = [BUILD / "planish", *arguments]
    return 1024 * int(subprocess.run(["time", "-f", "%M", *command], capture_output=True, check=True).stderr)


def test_three_gigabytes(tables, tmp_path):
    source, expected = tables
    out = tmp_path / "out.onnx"
    assert peak_memory_of("convert", source, out, "--no-verify") < TABLE_BYTES / 10
    onnx.checker.check_model(out, full_check=True)
    first, files = out.read_bytes(), set(tmp_path.iterdir())
    assert len(files) == 4

    assert planish.convert(out, out).verification
    assert (out.read_bytes(), set(tmp_path.iterdir())) == (first, files)

    with pytest.raises(subprocess.CalledProcessError):
        subprocess.run(
            ["prlimit", f"--fsize={TABLE_BYTES}", "--core=0", BUILD / "planish", "convert", out, out], check=True
        )
    assert relative_error(run_onnxruntime(out, {"rows": ROWS}), expected) == 0


def test_three_gigabytes_of_tflite(tables, tmp_path):
    source, expected = tables
    out = tmp_path / "out.tflite"
    assert peak_memory_of("convert", source, out, "--no-verify") < TABLE_BYTES / 10
    assert relative_error(litert.load(out)({"rows": ROWS}), expected) == 0
