"""The structure of ONNX models: tensors, functions, imports, and what is malformed."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, parser
from support import make_model, one_node_model, relative_error, run_onnxruntime, run_planish

import planish

X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)
FEEDS = {"x": X}
HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>'


def parse(body, *functions):
    """A model from x to y."""
    graph = f"g (float[2,3] x) => (float[?,?] y) {{ {body} }}"
    return parser.parse_model("\n".join([HEADER, graph, *(f if f[0] == "<" else LOCAL + f for f in functions)]))


def assert_gives(model, expected):
    np.testing.assert_allclose(run_planish(model, FEEDS)["y"], expected, rtol=1e-6)


def assert_refused(model, message, error=planish.ModelError):
    with pytest.raises(error, match=message):
        planish.load(model.SerializeToString())


def returning(tensor):
    model = make_model([], {}, [tensor.name])
    model.graph.initializer.append(tensor)
    return model


@pytest.mark.parametrize("name", [name for name, number in TensorProto.DataType.items() if number and name != "STRING"])
def test_tensors_of_every_type_in_both_encodings(name):
    number = TensorProto.DataType.Value(name)
    values = np.array([1, 1, 1, 1, 1] if name == "FLOAT8E8M0" else [1, 0, 1, 1, 0])
    if name.startswith(("INT", "FLOAT", "COMPLEX")) and name != "FLOAT8E8M0":
        values[2] = -2
    array = values.astype(helper.tensor_dtype_to_np_dtype(number))
    for tensor in (numpy_helper.from_array(array, "t"), helper.make_tensor("t", number, [5], array)):
        actual = run_planish(returning(tensor), {})["t"]
        assert (actual.dtype, actual.tolist()) == (array.dtype, array.tolist())


def test_strings_keep_their_bytes():
    words = ["", "naïve", "a\0b"]
    tensor = TensorProto(name="t", data_type=TensorProto.STRING, dims=[3], string_data=[w.encode() for w in words])
    assert run_planish(returning(tensor), {})["t"].tolist() == words


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, r"holds 8 bytes, but float32\[3\] needs 12"),
        ({"dims": [3], "float_data": [1, 2]}, r"holds 2 numbers, but float32\[3\] needs 3"),
        ({"dims": [-1]}, "negative dimension -1"),
        ({"dims": [2**40, 2**40]}, "memory"),
        ({"dims": [1] * 13, "float_data": [1]}, "rank"),
        ({"data_type": 99}, "element type 99 is not known"),
    ],
)
def test_a_malformed_tensor(fields, message):
    tensor = TensorProto(**{"name": "t", "data_type": TensorProto.FLOAT} | fields)
    assert_refused(returning(tensor), f"initializer 't': .*{message}", planish.Error)


def sparse(indices, shape=(2, 3)):
    values = numpy_helper.from_array(np.array([7, 9], np.float32), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices, np.int64)), shape)


def adding_sparse(tensor):
    model = parse("y = Add(x, w)")
    model.graph.sparse_initializer.append(tensor)
    return model


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors(indices):
    expected = X + np.array([[0, 7, 0], [0, 0, 9]])
    assert_gives(adding_sparse(sparse(indices)), expected)
    model = parse("y = Add(x, w)")
    model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse(indices)))
    assert_gives(model, expected)


def test_malformed_sparse_tensors():
    assert_refused(adding_sparse(sparse([1, 6])), r"sparse index 6 is outside shape \[2,3\]")
    assert_refused(adding_sparse(sparse([[0, 1], [0, -1]])), "sparse index -1 is outside")
    assert_refused(adding_sparse(sparse([1, 2, 3])), r"must be int64\[2\] or int64\[2,2\]")
    assert_refused(adding_sparse(sparse([1, 2], [2**14, 2**15])), "limit|memory", planish.Error)


def test_functions_nest_and_pass_attributes_on():
    model = parse(
        "a = local.Outer<k = 0.5>(x)  b = local.Outer(a)  y = local.Inner(b)",
        "Outer <k: float = 3.0> (x) => (y) { t = local.Inner<slope: float = @k>(x)  y = Add(t, x) }",
        "Inner <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }",
    )
    assert_gives(model, np.where(X > 0, 4 * X, 1.5 * 4 * 0.01 * X))


def test_a_function_may_omit_inputs_and_outputs_and_return_its_input():
    model = parse(
        'low = Constant<value_float = 0.0>()  a, "" = local.F(x, low)  "", b = local.F(x)  y = Add(a, b)',
        "F (v, min, max) => (clipped, v) { clipped = Clip(v, min, max) }",
    )
    assert_gives(model, np.maximum(X, 0) + X)


def test_a_function_has_its_own_opset():
    old = '<domain: "local", opset_import: ["": 11]> F (v) => (r) { r = ReduceSum<axes = [1]>(v) }'
    assert_gives(parse("y = local.F(x)", old), X.sum(1, keepdims=True))


def test_overloads():
    model = parse("a = local.F(x)  y = local.F(a)", "F (v) => (r) { r = Relu(v) }", "F (v) => (r) { r = Neg(v) }")
    model.functions[1].overload = model.graph.node[1].overload = "negating"
    assert_gives(model, -np.maximum(X, 0))


def test_functions_and_bodies_inside_each_other():
    model = parse(
        """no = Constant<value = bool {0}>()
        y = If(no) <then_branch = a () => (float[2,3] r) { r = Identity(x) },
                    else_branch = b () => (float[2,3] r) { r = local.Choose<k = 2.0>(x, no) }>""",
        """Choose <k> (v, c) => (r) {
            r = If(c) <then_branch = a () => (float[2,3] p) { p = Neg(v) },
                       else_branch = b () => (float[2,3] q) { q = LeakyRelu<alpha: float = @k>(v) }> }""",
    )
    assert_gives(model, np.where(X > 0, X, 2 * X))


def test_an_error_in_a_function_names_the_call():
    model = parse("[call] y = local.F(x)", "F (v) => (r) { [inner] r = Transpose<perm = [0, 5]>(v) }")
    assert_refused(model, r"node 'call/inner' \(Transpose\)")


def test_recursion_and_endless_inlining_are_refused():
    mutual = "F (v) => (r) { r = local.G(v) }", "G (v) => (r) { r = local.F(v) }"
    assert_refused(parse("y = local.F(x)", *mutual), "calls itself")
    chain = [f"F{i} (v) => (r) {{ r = local.F{i + 1}(v) }}" for i in range(100)]
    assert_refused(parse("y = local.F0(x)", *chain), "deeper than the limit", planish.UnsupportedError)
    doubling = [f"F{i} (v) => (r) {{ t = local.F{i + 1}(v)  r = local.F{i + 1}(t) }}" for i in range(40)]
    model = parse("y = local.F0(x)", *doubling, "F40 (v) => (v) { }")
    model.functions[-1].doc_string = "-" * 2**20  # so that the limit on bytes comes soon
    assert_refused(model, "inlining the functions passes the limit", planish.UnsupportedError)


def test_flex_attention_reads_outer_values_and_shares_heads():
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 26, "ai.onnx.preview": 1]>
        g (float[B,4,L,8] q, float[B,2,S,8] k, float[B,2,S,3] v, float[L,S] bias) => (float[B,4,L,3] y) {
            y = ai.onnx.preview.FlexAttention(q, k, v) <
                score_mod = s (float[B,4,L,S] t) => (float[B,4,L,S] u) { u = Add(t, bias) },
                prob_mod = p (float[B,4,L,S] t) => (float[B,4,L,S] u) { u = Sqrt(t) }> }""")
    rng = np.random.default_rng(0)
    shapes = {"q": (2, 4, 5, 8), "k": (2, 2, 6, 8), "v": (2, 2, 6, 3), "bias": (5, 6)}
    feeds = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    powers = np.exp(feeds["q"] @ feeds["k"].repeat(2, 1).swapaxes(2, 3) / 8**0.5 + feeds["bias"])
    expected = np.sqrt(powers / powers.sum(-1, keepdims=True)) @ feeds["v"].repeat(2, 1)
    assert relative_error(run_planish(model, feeds)["y"], expected) < 1e-5


def test_unused_imports_are_harmless():
    model = parse("y = Relu(x)")
    for domain, version in [("ai.onnx.ml", 3), ("com.microsoft", 1), ("org.example", 1000), ("ai.onnx.training", 1)]:
        model.opset_import.add(domain=domain, version=version)
    assert_gives(model, np.maximum(X, 0))


def test_the_default_domain_has_two_names():
    model = parse("y = ai.onnx.Relu(x)")
    model.opset_import[0].domain = "ai.onnx"
    assert_gives(model, np.maximum(X, 0))


def test_all_unknown_operators_are_listed_in_one_error():
    model = parse("""[first] a = org.example.Warp(x)  [again] b = org.example.Warp(a)  r = Relu(b)
        [second] c = ai.onnx.ml.Scaler(r)  yes = Cast<to = 9>(c)
        y = If(yes) <then_branch = t () => (float[2,3] p) { [third] p = Novelty(c) },
                     else_branch = e () => (float[2,3] q) { q = Neg(c) }>""")
    model.opset_import.add(domain="org.example", version=7)
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    with pytest.raises(planish.UnsupportedError, match="3 operators") as caught:
        planish.load(model.SerializeToString())
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "Warp (domain org.example, version 7), first in node 'first'",
        "Scaler (domain ai.onnx.ml, version 3), first in node 'second'",
        "Novelty (domain ai.onnx, version 21), first in node 'third'",
    ]


def test_two_names_in_one_are_an_unknown_operator():
    model, _ = one_node_model("Softmax LogSoftmax", [np.ones((2, 3, 4), np.float32)], opset=11, axis=1)
    with pytest.raises(planish.UnsupportedError, match="Softmax LogSoftmax"):
        planish.load(model.SerializeToString())


def test_an_unknown_operator_that_no_output_needs_is_harmless():
    assert_gives(parse("unused = local.Warp(x)  y = Neg(x)"), -X)


def test_nodes_may_be_in_any_order():
    assert_gives(parse("y = Add(a, b)  b = Neg(a)  a = Relu(x)"), np.zeros_like(X))


def test_an_output_may_be_an_input_a_constant_or_another_output():
    model = make_model([helper.make_node("Neg", ["x"], ["y"])], FEEDS, ["x", "w", "y", "y"], {"w": 2 * X})
    assert relative_error(run_planish(model, FEEDS), {"x": X, "w": 2 * X, "y": -X}) == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = Neg(y)  y = Neg(a)", "cycle"),
        ("y = Neg(x)  y = Relu(x)", "'y' is defined twice"),
        ("[n] y = Neg(nothing)", r"node 'n' \(Neg\): 'nothing' is not an input"),
        ("a = Neg(x)", "'y' is not an input"),
        ("[n] y = Add(x)", r"node 'n' \(Add\): input 1 is missing"),
        ("[n] y = Neg(x, x)", "2 inputs, but takes at most 1"),
        ("[n] y, z = Neg(x)", "2 outputs, but gives at most 1"),
        ("[n] y = Cast(x)", "attribute to is missing"),
        ("[n] y = Neg<power = 2>(x)", "Neg has no attribute 'power'"),
        ("[n] y = Elu<alpha = 2>(x)", "alpha is an integer, but must be a float"),
        ("[n] y = Not(x)", "input 0 is float32, but must be bool"),
        ("[n] y = MatMul(x, x)", r"node 'n' \(MatMul\)"),
        ("[n] y = If(x)", "then_branch is missing"),
    ],
)
def test_a_malformed_graph(body, message):
    assert_refused(parse(body), message, planish.Error)


def test_a_long_chain():
    count = 20000
    nodes = [helper.make_node("Neg", [f"t{i}" if i else "x"], [f"t{i + 1}"]) for i in reversed(range(count))]
    np.testing.assert_array_equal(run_planish(make_model(nodes, FEEDS, [f"t{count}"]), FEEDS)[f"t{count}"], X)


def index_cases():
    table = np.zeros((3, 4), np.float32)
    for index in (3, -4, 2**62, -(2**63)):
        yield "Gather", [table, np.array([0, index])]
        yield "GatherElements", [table, np.array([[0, index]])]
        yield "GatherND", [table, np.array([[index, 0]])]
        yield "ScatterElements", [table, np.array([[0, index]]), np.ones((1, 2), np.float32)]
        yield "ScatterND", [table, np.array([[index, 0]]), np.ones(1, np.float32)]
        yield "NegativeLogLikelihoodLoss", [table.T, np.array([0, 1, 2, index])]


def division_cases():
    for dtype in (np.int8, np.int32, np.int64, np.uint8, np.uint64):
        for op in ("Div", "Mod"):
            yield op, [np.array([4, 6], dtype), np.array([2, 0], dtype)], "division by zero"
    for dtype in (np.int8, np.int32, np.int64):
        yield "Div", [np.array([4, np.iinfo(dtype).min], dtype), np.array(-1, dtype)], "overflows"


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("op", "inputs", "cause"), [*((*case, "out of range") for case in index_cases()), *division_cases()]
)
def test_a_bad_operand_names_the_node(op, inputs, cause, backend):
    for constant in ((), (1,), range(len(inputs))):
        model, feeds = one_node_model(op, inputs, constant=constant)
        with pytest.raises(planish.ModelError, match=rf"node 'node' \({op}\): .*{cause}"):
            run_planish(model, feeds, backend=backend)


def test_a_model_runs_again_after_a_bad_index():
    model, feeds = one_node_model("Gather", [X, np.array([1])])
    loaded = planish.load(model.SerializeToString())
    with pytest.raises(planish.ModelError):
        loaded.run(feeds | {"x1": np.array([2])})
    assert relative_error(loaded.run(feeds), run_onnxruntime(model, feeds)) == 0


def test_the_lowest_integer_has_a_remainder_by_minus_one():
    model, feeds = one_node_model("Mod", [np.array([-(2**63)]), np.array([-1])])
    assert run_planish(model, feeds)["y0"].tolist() == [0]


def test_an_empty_constant_does_not_share_the_next_ones_data():
    nodes = [helper.make_node("Reshape", ["x", "none"], ["s"]), helper.make_node("Where", ["c", "s", "k"], ["y"])]
    feeds = {"x": np.float32([5])}
    constants = {"none": np.zeros(0, np.int64), "c": [True, False], "k": np.float32([1, 2])}
    model = make_model(nodes, feeds, ["y"], constants)
    model.graph.initializer[0].ClearField("raw_data")
    assert run_planish(model, feeds, backend="reference")["y"].tolist() == [5, 2]
