"""`planish inspect --backend onednn` passes on the back end's own reasons."""

import json

import numpy as np
from onnx import helper
from support import make_model, run_command


def test_a_declined_node_has_its_reason_and_runs_elsewhere(tmp_path):
    nodes = [helper.make_node(op, ["x"], [op], op) for op in ("Softmax", "LogSoftmax")]
    model = make_model(nodes, {"x": np.zeros((4, 64), np.float32)}, ["Softmax", "LogSoftmax"])
    path = tmp_path / "m.onnx"
    path.write_bytes(model.SerializeToString())
    regions = json.loads(run_command("inspect", path, "--backend=onednn", "--json").stdout)["regions"]
    reason = "oneDNN loses the digits of results near 0"
    assert {region["name"]: (region["backend"], region["reason"]) for region in regions} == {
        "Softmax": ("onednn", None),
        "LogSoftmax": ("cpu", reason),
    }
    assert reason in run_command("inspect", path, "--backend=onednn").stdout.partition("not claimed by onednn")[2]
