"""No sound conversion is refused, and few are left unverified. A refusal raises MismatchError."""

import onnx
import pytest
from random_graphs import RandomGraph
from test_onnx_suite import CASES, required_inputs
from traps import CASES as TRAPS

import planish


@pytest.fixture
def verified(tmp_path):
    return lambda source, **options: bool(planish.convert(source, tmp_path / "out.onnx", **options).verification)


def test_the_onnx_suite(verified, subtests):
    """The others mostly have empty or constant outputs, or take a shape as an input."""
    count = 0
    for case in CASES:
        with subtests.test(case.name):
            count += verified(case.model)
    assert count > 0.9 * len(CASES)


@pytest.mark.slow
def test_the_onnx_suite_on_its_own_inputs(verified, subtests):
    for case in CASES:
        with subtests.test(case.name):
            names = (value.name for value in required_inputs(onnx.load_from_string(case.model)))
            verified(case.model, feeds=dict(zip(names, case.data_sets[0][0], strict=False)))


@pytest.mark.parametrize("trap", TRAPS.values(), ids=TRAPS)
def test_a_trap(verified, trap):
    model, all_feeds = trap.build()
    verdicts = [verified(model.SerializeToString(), feeds=feeds) for feeds in (None, *all_feeds)]
    # One gives the same bool for any input, and the other has no elements.
    assert verdicts[0] == (trap.name not in ("two_random_draws_differ", "reshape_chain_with_allowzero"))


@pytest.mark.parametrize("seeds", [range(200), pytest.param(range(200, 3000), marks=pytest.mark.slow)], ids=str)
def test_random_graphs(verified, subtests, seeds):
    count = 0
    for seed in seeds:
        with subtests.test(seed=seed):
            count += verified(RandomGraph(seed).model().SerializeToString())
    assert count > 0.9 * len(seeds)
