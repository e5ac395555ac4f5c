"""The models that speed is judged on agree with ONNX Runtime."""

import pytest
from support import relative_error, run_onnxruntime

import planish
from bench import wide, zoo


@pytest.mark.parametrize(
    ("suite", "case"), [pytest.param(suite, case, id=case.name) for suite in (zoo, wide) for case in suite.cases()]
)
def test_agrees_with_onnxruntime(suite, case):
    suite.build_missing([case])
    for seed, threads in enumerate((1, 2)):
        feeds = case.feeds(seed)
        actual = planish.load(case.path, threads=threads).run(feeds)
        assert relative_error(actual, run_onnxruntime(case.path, feeds)) <= case.error_bound
