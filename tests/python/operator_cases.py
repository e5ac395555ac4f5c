"""Seeded one-node models, checked against an outside oracle.

A generator takes a `Draw` and gives a `Case` in float32. `@drawn(...)` makes a test of it, which also gives the node
the other element types that ONNX allows, and runs it with fixed and with symbolic shapes on both back ends.
PLANISH_ROUNDS multiplies the number of cases.
"""

import os
import re
import zlib

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from support import OPSET, one_node_model, relative_error, run_onnxruntime

import planish

ROUNDS = int(os.environ.get("PLANISH_ROUNDS", "1"))
F32 = np.dtype(np.float32)
TOLERANCE = 2e-5
HALF_TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2}
OLDER_OPSETS = {"RoiAlign": 16}  # the newest in which ONNX Runtime has them


def is_float(dtype):
    return "float" in dtype.name


def ints(*values):
    return np.array(values, np.int64)


class Draw:
    """Random choices for one case of the operator `op`, which will run on elements of `dtype`."""

    def __init__(self, seed, op=None, dtype=F32):
        self.rng, self.op, self.dtype = np.random.default_rng(seed), op, dtype

    def int(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def flag(self, chance=0.5):
        return int(self.rng.random() < chance)

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def maybe(self, value):
        return value if self.flag() else None

    def shape(self, least_rank=0, most_rank=4, empty=True):
        shape = self.ints(self.int(least_rank, most_rank), 1, 5)
        if shape and self.flag(0.2):
            shape[self.axis(len(shape))] = self.pick(17, 33, 70 if len(shape) > 2 else 600)
        if shape and empty and self.flag(0.1):
            shape[self.axis(len(shape))] = 0
        return shape

    def broadcastable(self, shape):
        return [self.pick(size, size, 1) for size in shape[self.pick(0, self.int(0, len(shape))) :]]

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank, least=0):
        return [int(axis) - rank * self.flag() for axis in self.rng.permutation(rank)[: self.int(least, rank)]]

    def reals(self, *shape, low=-1.0, high=1.0):
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def codes(self, dtype, *shape):
        """Integers from the whole range of a type."""
        limits = ml_dtypes.iinfo(dtype)
        return self.rng.integers(limits.min, limits.max + 1, shape).astype(dtype)

    def indices(self, size, *shape, dtype=np.int64):
        return self.rng.integers(-size, size, shape).astype(dtype)

    def data(self, *shape):
        """Values that suit the element type."""
        if is_float(self.dtype):
            return self.reals(*shape, low=-2, high=2)
        limits = ml_dtypes.iinfo(self.dtype if "int" in self.dtype.name else np.uint8)
        return self.rng.integers(max(limits.min, -3), min(limits.max, 3) + 1, shape).astype(np.float32)


def run_reference(model, feeds):
    evaluator = ReferenceEvaluator(model)
    return dict(zip(evaluator.output_names, evaluator.run(None, feeds), strict=True))


class Case:
    """The inputs and attributes of a node. None stands for an omitted one.

    The oracle is ONNX Runtime, unless `formula` computes the outputs from the inputs. Inputs whose positions are in
    `constant` are always initializers, and others at random. Integer outputs may be off by `steps`.
    """

    def __init__(
        self, *inputs, outputs=1, oracle=run_onnxruntime, formula=None, constant=(), tolerance=0, steps=0, **attributes
    ):
        self.inputs = [None if x is None else np.asarray(x) for x in inputs]
        while self.inputs and self.inputs[-1] is None:
            self.inputs.pop()
        self.attributes = {name: value for name, value in attributes.items() if value is not None}
        self.outputs, self.oracle, self.formula = outputs, oracle, formula
        self.constant = {i for i in constant if i < len(self.inputs)}
        self.tolerance, self.steps = tolerance, steps

    def model(self, op, inputs, constant):
        domain, _, name = op.rpartition(".")
        opset = OLDER_OPSETS.get(op, OPSET)
        model, feeds = one_node_model(name, inputs, outputs=self.outputs, constant=constant, opset=opset, domain=domain)
        model.graph.node[0].attribute.extend(helper.make_attribute(*pair) for pair in self.attributes.items())
        return model, feeds

    def expected(self, op, inputs):
        if not self.formula:
            results = self.oracle(*self.model(op, inputs, self.constant)).values()
            return [y if isinstance(y, list) else np.asarray(y) for y in results]
        results = self.formula(*inputs)
        return [np.asarray(y) for y in (results if isinstance(results, tuple) else [results])]


def narrowed(array, dtype):
    """A float32 array in another type. Integers wrap, infinities saturate, and zero is the empty string."""
    if dtype.kind == "O":
        return np.vectorize(lambda x: f"{x:g}" if x else "", [object])(array)
    if is_float(dtype) or dtype.kind == "b":
        return array.astype(dtype)
    result, limits = np.where(np.isfinite(array), array, 0).astype(np.int64).astype(dtype), ml_dtypes.iinfo(dtype)
    result[array == np.inf], result[array == -np.inf] = limits.max, limits.min
    return result


def element_types(schema, position):
    allowed = next(c for c in schema.type_constraints if c.type_param_str == schema.inputs[position].type_str)
    names = sorted(re.findall(r"(?<!\()tensor\((?!complex)(\w+)\)", " ".join(allowed.allowed_type_strs)))
    return [helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(name.upper())) for name in names]


def retyped(arrays, formals, type_name, convert):
    """Converts the arrays that have the named type among an operator's inputs or outputs; without those, all floats."""

    def has_type(position, array):
        return formals[min(position, len(formals) - 1)].type_str == type_name if formals else is_float(array.dtype)

    return [convert(x) if isinstance(x, np.ndarray) and has_type(i, x) else x for i, x in enumerate(arrays)]


def assert_same(actual, expected, tolerance=TOLERANCE, steps=0):
    if isinstance(expected, list):
        assert isinstance(actual, list)
        for a, e in zip(actual, expected, strict=True):
            assert_same(a, e, tolerance, steps)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if is_float(expected.dtype):
        # The ones keep a result that cancels to nearly nothing from being held to its own size.
        beside_one = [np.append(x.astype(np.float64), 1) for x in (actual, expected)]
        assert relative_error(*beside_one) <= max(tolerance, HALF_TOLERANCES.get(expected.dtype.name, 0))
    elif steps:
        difference = np.abs(actual.astype(np.int64) - expected.astype(np.int64))
        assert difference.max(initial=0) <= steps
        assert np.count_nonzero(difference) <= 2 + difference.size // 4
    else:
        np.testing.assert_array_equal(actual, expected)


def make_symbolic(model):
    """Names every dimension of the inputs, and gives the sizes that the names replace."""
    sizes = {}
    for value in model.graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            sizes[f"{value.name}_{axis}"] = dim.dim_value
            dim.dim_param = f"{value.name}_{axis}"
    return sizes


def assert_shape_was_foretold(port, array, sizes):
    if port.shape is None or port.is_sequence:
        return
    names = {**sizes, "broadcast": lambda a, b: b if a == 1 else a}
    for dim, size in zip(port.shape, array.shape, strict=True):
        assert dim is None or eval(str(dim).replace("/", "//"), names) == size, f"inferred {port.shape}"


def check_model(model, feeds, expected, tolerance=TOLERANCE, steps=0):
    """Runs with the declared shapes and then with symbolic ones, on both back ends. Changes the model."""
    for is_symbolic in (False, True):
        sizes = make_symbolic(model) if is_symbolic else {}
        for backend in ("reference", "cpu"):
            try:
                loaded = planish.load(model.SerializeToString(), backend=backend, threads=1)
                actual = list(loaded.run(feeds).values())
                assert_same(actual, expected, tolerance, steps)
                for port, array in zip(loaded.outputs, actual, strict=True):
                    assert_shape_was_foretold(port, array, sizes)
            except (AssertionError, planish.Error) as error:
                error.add_note(f"on {backend}, with {'symbolic' if is_symbolic else 'fixed'} shapes")
                raise


def in_drawn_type(draw, case, schema, typed):
    """The inputs and the expected outputs. The oracle computes in float32, from the inputs as the type holds them."""
    if draw.dtype == F32:
        return case.inputs, case.expected(draw.op, case.inputs)
    takes, gives, name = (schema.inputs, schema.outputs, schema.inputs[typed].type_str) if schema else (None,) * 3
    inputs = retyped(case.inputs, takes, name, lambda x: narrowed(x, draw.dtype))
    widened = case.inputs if draw.dtype.kind == "O" else retyped(inputs, takes, name, lambda x: x.astype(np.float32))
    return inputs, retyped(case.expected(draw.op, widened), gives, name, lambda y: narrowed(y, draw.dtype))


def check_case(draw, case, inputs, expected):
    chance = draw.pick(0, 0.5, 1)
    constant = case.constant | {i for i in range(len(inputs)) if draw.flag(chance if i else 0.1)}
    check_model(*case.model(draw.op, inputs, constant), expected, case.tolerance or TOLERANCE, case.steps)


def describe(array):
    if array is None:
        return "_"
    return f"{array.dtype}{list(array.shape)}" + (f"={array.tolist()}" if array.size <= 8 else "")


def drawn(ops, rounds=24, typed=0, floats=(F32,)):
    """Makes a test of a generator, for each of the space-separated operators.

    Every other case has another of the types that input `typed` allows. If that is None, all float inputs take
    one of `floats`.
    """

    def decorate(generate):
        @pytest.mark.parametrize("op", ops.split())
        def test(op):
            schema = None if typed is None else onnx.defs.get_schema(op, OPSET)
            types = element_types(schema, typed) if schema else floats
            for index in range(rounds * ROUNDS):
                dtype = F32 if index % 2 and F32 in types else types[index // (1 + (F32 in types)) % len(types)]
                draw = Draw([zlib.crc32(op.encode()), index], op, dtype)
                case = generate(draw)
                try:
                    check_case(draw, case, *in_drawn_type(draw, case, schema, typed))
                except Exception as error:
                    error.add_note(f"case {index}, {dtype}: {', '.join(map(describe, case.inputs))} {case.attributes}")
                    raise

        return test

    return decorate
