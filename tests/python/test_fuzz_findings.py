"""Models on which a fuzzer found a fault. Most show it only under `make sanitize`."""

import numpy as np
from onnx import TensorProto, helper
from support import make_model, run_planish

import planish


def test_a_gather_from_a_tensor_of_unknown_rank():
    unranked = helper.make_tensor_value_info("x", TensorProto.FLOAT, None)
    model = make_model([helper.make_node("Gather", ["x", "i"], ["y"], axis=-1)], [unranked], ["y"], {"i": [2, 0]})
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(run_planish(model, {"x": x})["y"], x[:, [2, 0]])


def test_the_limits_of_int32_are_plain_positions_on_a_longer_axis():
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", 2**31 + 5])
    for start, end, length in ((0, 2**31 - 1, 2**31 - 1), (-(2**31), 2**40, 2**31)):
        node = helper.make_node("Slice", ["x", "start", "end", "axis"], ["y"])
        model = make_model([node], [x], ["y"], {"start": [start], "end": [end], "axis": [1]})
        assert planish.load(model.SerializeToString()).outputs[0].shape[1] == length


def test_the_lowest_padding_is_written_as_tflite(tmp_path):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N"])
    model = make_model([helper.make_node("Pad", ["x", "pads"], ["y"])], [x], ["y"], {"pads": [-(2**63), 0]})
    planish.convert(model.SerializeToString(), tmp_path / "out.tflite", verify=False)
    assert planish.load(tmp_path / "out.tflite").outputs[0].name == "y"
