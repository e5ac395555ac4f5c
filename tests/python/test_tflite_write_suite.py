"""Each of ONNX's node cases either converts to TFLite and passes in LiteRT, or is refused with what TFLite lacks."""

import re
from fnmatch import fnmatchcase

import numpy as np
import onnx
import pytest
from support import ROOT
from test_onnx_suite import CASES, EXCLUSIONS, assert_matches, required_inputs
from test_onnx_write_suite import store_later_inputs

import planish
from bench import litert

# These expect the digits of log(1 + x) for a tiny x, which LiteRT's LOG_SOFTMAX rounds away. They do not count as
# passing, but must be right to that rounding.
ROUNDED = ("logsoftmax_small_log_probability_*", "sce_small_loss_*")
NODE_CASES = [
    case
    for case in CASES
    if case.kind == "node" and not any(fnmatchcase(f"{case.name}@as_given", pattern) for pattern in EXCLUSIONS)
]


def passes(case, stores, out):
    model = onnx.load_from_string(case.model)
    if stores:
        store_later_inputs(case, model)
    try:
        planish.convert(model.SerializeToString(), out, verify=False)
    except planish.UnsupportedError as error:
        assert re.search(r"cannot express the model:\n  \S.*: \S|decompos|several axes", str(error))
        return False
    inputs, expected = case.data_sets[0]
    names = (value.name for value in required_inputs(model))
    actual = list(litert.load(out)(dict(zip(names, inputs, strict=False))).values())
    is_rounded = any(fnmatchcase(case.name, pattern) for pattern in ROUNDED)
    assert_matches(actual, expected, case.rtol, 4 * np.finfo(expected[0].dtype).eps if is_rounded else case.atol)
    return not is_rounded


@pytest.mark.parametrize(("stores", "row"), [(True, "Constants"), (False, "Inputs")])
def test_none_converts_to_something_wrong(stores, row, tmp_path):
    passed = 0
    for case in NODE_CASES:
        try:
            passed += passes(case, stores, tmp_path / "out.tflite")
        except Exception as error:
            error.add_note(case.name)
            raise
    page = (ROOT / "docs/tflite-writing.md").read_text()
    claimed, total = (int(n.replace(",", "")) for n in re.search(rf"\| {row} \| ([\d,]+) of ([\d,]+)", page).groups())
    assert total == sum(case.kind == "node" for case in CASES)
    assert claimed <= passed <= 1.02 * claimed
