"""Control flow and sequences, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from operator_cases import Case, Draw, check_model, drawn, ints
from support import parse_model, run_onnxruntime

import planish

# Each reads some of x, a matrix of three columns, the count n and the flag c.
GRAPHS = {
    "captures_through_three_levels": """
        doubled = Add(x, x)
        y = Loop(n, , x) <body = b (int64 i, bool on, float[] a) => (bool go, float[] next) {
            go = Identity(on)
            next = If(c) <then_branch = t () => (float[] u) {
                u = Loop(i, , a) <body = inner (int64 j, bool on2, float[] v) => (bool go2, float[] w) {
                    go2 = Identity(on2)
                    s = Mul(v, doubled)
                    w = Add(s, a)
                }>
            }, else_branch = e () => (float[] z) { z = Sub(a, doubled) }>
        }>""",
    "branches_of_different_ranks": """
        r = If(c) <then_branch = t () => (float[] u) { u = Flatten<axis = 0>(x) },
                   else_branch = e () => (float[] v) { v = ReduceSum<keepdims = 0>(x) }>
        y = Tanh(r)
        size = Shape(r)""",
    "carried_value_grows": """
        y = Loop(n, c, x) <body = b (int64 i, bool on, float[] a) => (bool go, float[] next) {
            go = Identity(on)
            t = Tanh(a)
            next = Concat<axis = 0>(t, x)
        }>
        size = Shape(y)""",
    "carried_value_gains_axes": """
        y = Loop(n, , x) <body = b (int64 i, bool on, float[] a) => (bool go, float[] next) {
            go = Identity(on)
            next = Unsqueeze(a, first)
        }>
        size = Shape(y)""",
    "carried_values_change_places": """
        t = Transpose(x)
        y, other = Loop(n, , x, t) <body = b (int64 i, bool on, float[] p, float[] q)
                                     => (bool go, float[] r, float[] s) {
            go = Identity(on)
            r = Neg(q)
            s = Identity(p)
        }>
        size = Shape(y)""",
    "body_stops_the_loop": """
        yes = Constant<value = bool {1}>()
        y, steps = Loop(, yes, x) <body = b (int64 i, bool on, float[] a) => (bool go, float[] next, int64 step) {
            go = Less(i, n)
            next = Sin(a)
            step = Mul(i, i)
        }>""",
    "stacked_outputs_of_no_trips": """
        y, other = Loop(n, c, x) <body = b (int64 i, bool on, float[] a) => (bool go, float[] next, float[1] total) {
            go = Identity(on)
            next = Add(a, x)
            flat = Reshape(next, last)
            total = ReduceSum(flat)
        }>""",
    "slice_grows_with_the_trip": """
        start = ReduceSum(x)
        y = Loop(n, , start) <body = b (int64 i, bool on, float[] a) => (bool go, float[] next) {
            go = Identity(on)
            end = Unsqueeze(i, first)
            part = Slice(x, first, end, first)
            total = ReduceSum(part)
            next = Add(a, total)
        }>""",
    "branch_that_would_fail_is_not_taken": """
        rows = Shape<end = 1>(x)
        is_single = Equal(rows, one)
        y = If(is_single) <then_branch = t () => (float[] u) { u = Squeeze(x, first) },
                           else_branch = e () => (float[] v) { v = Identity(x) }>""",
    "scan_backwards_along_columns": """
        start = ReduceSum<keepdims = 0>(x, last)
        y, other = Scan(start, x, x) <num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [1, 0],
            scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[] a, float[] p, float[] q) => (float[] next, float[] item) {
                product = Mul(a, p)
                next = Add(product, q)
                item = Sub(next, start)
            }>""",
    "sequence_built_in_a_loop": """
        start = SequenceConstruct(x)
        items = Loop(n, , start) <body = b (int64 i, bool on, seq(float[]) s) => (bool go, seq(float[]) next) {
            go = Identity(on)
            back = Squeeze(last)
            previous = SequenceAt(s, back)
            item = Concat<axis = 0>(previous, x)
            next = SequenceInsert(s, item)
        }>
        y = ConcatFromSequence<axis = 0>(items)
        size = SequenceLength(items)""",
    "sequences_trade_items": """
        start = SplitToSequence<axis = 1>(x)
        y, other = Loop(n, , start, start) <body = b (int64 i, bool on, seq(float[]) s, seq(float[]) t)
                => (bool go, seq(float[]) next, seq(float[]) same) {
            go = Identity(on)
            item = SequenceAt(s, i)
            negated = Neg(item)
            next = If(c) <then_branch = t1 () => (seq(float[]) u) { u = SequenceInsert(t, negated, i) },
                          else_branch = e1 () => (seq(float[]) v) { v = SequenceInsert(start, negated) }>
            same = Identity(s)
        }>""",
    "sequence_edited": """
        columns = SplitToSequence<axis = 1, keepdims = 0>(x)
        at = Sub(n, one)
        position = Squeeze(at)
        fewer = SequenceErase(columns, position)
        sums = ReduceSum<keepdims = 0>(x, last)
        more = SequenceInsert(fewer, sums, position)
        y = ConcatFromSequence<axis = -1, new_axis = 1>(more)
        other = Identity(fewer)""",
    "sequence_mapped": """
        two = Constant<value_int = 2>()
        parts = SplitToSequence<axis = 1>(x, two)
        y, size = SequenceMap(parts, n) <body = b (float[] p, int64 k) => (float[] q, int64[] s) {
            factor = CastLike(k, p)
            q = Mul(p, factor)
            s = Shape(p)
        }>""",
    "optional_from_a_branch": """
        maybe = If(c) <then_branch = t () => (optional(float[]) u) { u = Optional(x) },
                       else_branch = e () => (optional(float[]) v) { v = Optional<type = float[]>() }>
        other = OptionalHasElement(maybe)
        y = If(other) <then_branch = t2 () => (float[] p) { p = OptionalGetElement(maybe) },
                       else_branch = e2 () => (float[] q) { q = Neg(x) }>""",
}


def parse(text, rows, constant_count=None):
    outputs = [name for name in ("y", "other", "size", "steps") if f"{name} =" in text or f"{name}," in text]
    count = ("int64 n, ", "") if constant_count is None else ("", f", int64 n = {{{constant_count}}}")
    return parse_model(
        f"""g (float[{rows}, 3] x, {count[0]} bool c) => ({", ".join(outputs)})
        <int64[1] first = {{0}}, int64[1] one = {{1}}, int64[1] last = {{-1}} {count[1]}> {{ {text} }}"""
    )


@pytest.mark.parametrize("name", GRAPHS)
def test_graph(name):
    for rows, count, flag, is_constant in itertools.product((1, 4), (0, 1, 3), (False, True), (False, True)):
        feeds = {"x": Draw(rows).reals(rows, 3), "c": np.array(flag)} | ({} if is_constant else {"n": np.array(count)})
        expected = run_onnxruntime(parse(GRAPHS[name], "rows", count if is_constant else None), feeds)
        check_model(parse(GRAPHS[name], rows, count if is_constant else None), feeds, list(expected.values()))


def test_one_load_serves_changing_trips_and_shapes():
    model = parse(GRAPHS["carried_value_grows"], "rows")
    loaded = planish.load(model.SerializeToString())
    for rows, count in [(2, 40), (5, 0), (0, 3), (2, 41), (2, 1)]:
        feeds = {"x": Draw(count).reals(rows, 3), "n": np.array(count), "c": np.array(True)}
        np.testing.assert_allclose(loaded.run(feeds)["y"], run_onnxruntime(model, feeds)["y"], atol=1e-5)


@drawn("SplitToSequence", typed=None)
def test_split_to_sequence(d):
    shape = d.shape(1, empty=False)
    axis = d.axis(len(shape))
    cut = d.int(0, shape[axis])
    split = d.pick(None, np.int64(d.int(1, 4)), ints(cut, shape[axis] - cut))
    return Case(d.reals(*shape), split, axis=axis, keepdims=split is not None or d.flag())
