"""Models on which a fuzzer found a fault. Most show it only under `make sanitize`."""

import numpy as np
from onnx import TensorProto, helper
from support import make_model, run_planish


def test_a_gather_from_a_tensor_of_unknown_rank():
    unranked = helper.make_tensor_value_info("x", TensorProto.FLOAT, None)
    model = make_model([helper.make_node("Gather", ["x", "i"], ["y"], axis=-1)], [unranked], ["y"], {"i": [2, 0]})
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(run_planish(model, {"x": x})["y"], x[:, [2, 0]])
