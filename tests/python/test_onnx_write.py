"""What the ONNX writer keeps, and how it treats files."""

import os
import resource
import signal

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import make_model, parse_model, relative_error, run_command, run_onnxruntime, value_info
from written import graphs_in, operators_in, opset_of, rewritten, written_back

import planish
from bench import corpus as corpus_models

RNG = np.random.default_rng(0)
X = RNG.standard_normal((2, 3)).astype(np.float32)
WEIGHT = RNG.standard_normal((3, 4096)).astype(np.float32)


def parse(graph, opset=17, ir_version=8, imports=""):
    return parse_model(graph, opset, ir_version, imports)


def assert_runs_alike(result, source, feeds):
    assert relative_error(run_onnxruntime(result, feeds), run_onnxruntime(source, feeds)) < 1e-6


def shape_of(info):
    return [
        dim.dim_param or (dim.dim_value if dim.HasField("dim_value") else None)
        for dim in info.type.tensor_type.shape.dim
    ]


def describe(*messages):
    for i, message in enumerate(messages):
        message.doc_string = f"About {i}, \0 \N{SNOWMAN}"
        message.metadata_props.add(key="key", value=f"value {i}")


def test_an_untouched_model_comes_back_whole():
    source = parse(
        """named (float[batch,3] x, float[3] shift = {1, 2, 3}) => (float[batch,3] y)
        <float[3] scale = {2, 3, 4}, float[batch,3] sum, float[batch,3] scaled> {
            [first] sum = Add(x, shift)
            scaled = Mul(sum, scale)
            [third] y = LeakyRelu<alpha = 0.25>(scaled)
        }""",
        ir_version=10,
    )
    graph = source.graph
    source.producer_name, source.producer_version, source.domain, source.model_version = "maker", "1.2", "org.made", 7
    describe(source, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer)
    graph.input[0].type.denotation = "TENSOR"
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    graph.node[2].attribute.insert(0, helper.make_attribute("__note", "for tools"))
    for tensor in graph.initializer:
        tensor.raw_data = numpy_helper.to_array(tensor).tobytes()
        tensor.ClearField("float_data")
    for node in graph.node:
        node.ClearField("domain")
    assert written_back(source) == source


def test_inferred_shapes_are_written():
    result = written_back(
        parse("""g (float[N,3] x, float[?,3] z) => (float[rows,?] y) {
            twice = Concat<axis = 0>(x, x)
            more = Concat<axis = 0>(x, z)
            found = NonZero(x)
            cast = Cast<to = 1>(found)
            total = ReduceSum(cast)
            all = Concat<axis = 0>(twice, more)
            y = Add(all, total)
        }""")
    )
    shapes = {info.name: shape_of(info) for info in (*result.graph.value_info, *result.graph.output)}
    assert (shapes["twice"], shapes["more"], shapes["found"]) == (["2*N", 3], [None, 3], [2, None])
    assert shapes["y"] == ["rows", 3]


def test_sizes_that_may_differ_get_no_common_name():
    source = parse("""g (float[n] a, float[n] b) => (float[?] y, float[?] z) {
        y = Concat<axis = 0>(a, a)
        z = Concat<axis = 0>(b, b)
    }""")
    assert [shape_of(info) for info in written_back(source).graph.output] == [["2*n"], [None]]


@pytest.mark.parametrize(
    ("ir_version", "opset", "asked", "expected"), [(3, 8, None, 4), (9, 13, None, 9), (10, 21, 13, 7), (6, 11, 23, 11)]
)
def test_the_ir_version_fits(ir_version, opset, asked, expected):
    source = parse("g (float[2] x) => (float[2] y) { y = Abs(x) }", opset, ir_version)
    assert written_back(source, opset=asked).ir_version == expected


@pytest.mark.parametrize(("body", "expected"), [("Abs(x)", 6), ("Add<broadcast = 1>(x, x)", 7)])
def test_an_opset_before_7_stays_unless_its_forms_differ(body, expected):
    assert opset_of(written_back(parse(f"g (float[2] x) => (float[2] y) {{ y = {body} }}", 6, 3))) == expected


def test_unknown_operators_stay_as_they_are():
    body = helper.make_graph([helper.make_node("Neg", ["a"], ["b"])], "body", [], [value_info("b", X)])
    attributes = {
        "blob": b"\0\xff binary",
        "body": body,
        "floats": [0.5, 2.0],
        "tensor": numpy_helper.from_array(X),
        "tensors": [numpy_helper.from_array(X)] * 2,
    }
    custom = helper.make_node("Custom", ["a", "", "x"], ["", "y"], name="custom", domain="my.ops", **attributes)
    source = make_model([helper.make_node("Abs", ["x"], ["a"]), custom], {"x": X}, ["y"])
    source.opset_import[1].version = 3
    pairs = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    source.graph.output[0].type.CopyFrom(helper.make_sequence_type_proto(pairs))
    for opset in (None, 13):
        result = rewritten(source, opset=opset)
        node = result.graph.node[1]
        node.attribute.sort(key=lambda attribute: attribute.name)
        assert node == custom
        assert result.graph.output == source.graph.output
        assert result.opset_import[1] == source.opset_import[1]


def test_extensions_of_onnx_runtime_stay():
    source = parse(
        """g (float[2,3] x) => (float[2,3] y) <float[3] scale = {1, 2, 3}> {
            a = com.microsoft.FastGelu(x, scale)
            b = LayerNormalization(a, scale)
            y = SimplifiedLayerNormalization(b, scale)
        }""",
        opset=14,
        imports=', "com.microsoft" : 1',
    )
    result = planish.simplify(source, verify=False)
    assert operators_in(result) == operators_in(source)
    assert_runs_alike(result, source, {"x": X})


OUTPUTS = """g (float[2,3] x, bool flag) => (float[2,3] x, float[2,3] copy, float[2,3] y, float[2,3] again,
                                              float[2] k, float[2] k2, float[2,3] inner, float[2] held)
    <float[2] k = {1, 2}> {
        copy = Identity(x)
        y = Abs(x)
        again = Identity(y)
        k2 = Identity(k)
        inner, held = If(flag) <
            then_branch = a () => (float[2,3] t, float[2] u) { t = Identity(y)  u = Identity(k) },
            else_branch = b () => (float[2,3] t, float[2] u) { t = Identity(x)
                                                               u = Constant<value_floats = [3.0, 4.0]>() }
        >
    }"""


@pytest.mark.parametrize("convert", [rewritten, written_back])
def test_outputs_that_are_inputs_constants_or_repeats(convert):
    source = parse(OUTPUTS)
    result = convert(source)
    assert result.graph.output == source.graph.output
    for flag in (True, False):
        assert_runs_alike(result, source, {"x": X, "flag": np.array(flag)})


def test_a_sequence_passes_through_a_body_before_identity_takes_one():
    source = parse(
        """g (seq(float[2,3]) s, bool flag) => (seq(float[2,3]) y) {
            y = If(flag) <then_branch = a () => (seq(float[2,3]) t) { t = Identity(s) },
                          else_branch = b () => (seq(float[2,3]) t) { t = SequenceErase(s) }>
        }"""
    )
    assert_runs_alike(rewritten(source, opset=13), source, {"s": [X, -X], "flag": np.array(True)})


def test_names_are_unique_across_bodies_and_calls():
    source = parse(
        """g (float[2,3] x, bool flag) => (float[2,3] y) {
            [call] a = local.Twice(x)
            [call2] Sin__1 = local.Twice(a)
            y = If(flag) <then_branch = a () => (float[2,3] t) { [n] u = Abs(a)  t = Add(u, Sin__1) },
                          else_branch = b () => (float[2,3] t) { [n] u = Neg(a)  t = Mul(u, x) }>
        }
        <domain: "local", opset_import: ["" : 17]> Twice (p) => (q) { r = Sin(p)  q = Add(r, r) }""",
        imports=', "local" : 1',
    )
    result = written_back(source)
    nodes = [node for graph in graphs_in(result.graph) for node in graph.node]
    for names in ([node.output[0] for node in nodes], [node.name for node in nodes if node.name]):
        assert len(set(names)) == len(names)
    assert {"a", "Sin__1", "t", "u"} <= {node.output[0] for node in nodes}
    assert [opset.domain for opset in result.opset_import] == [""]
    assert_runs_alike(result, source, {"x": X, "flag": np.array(False)})


def test_shared_data_is_written_once():
    source = parse(
        """g (float[2,3] x, bool flag) => (float[2,4096] y) {
            y = If(flag) <then_branch = a () => (float[2,4096] t) { t = local.Layer(x) },
                          else_branch = b () => (float[2,4096] t) { n = Neg(x)  t = local.Layer(n) }>
        }
        <domain: "local", opset_import: ["" : 17]>
        Layer (p) => (q) { w = Constant<value = float {0}>()  q = MatMul(p, w) }""",
        imports=', "local" : 1',
    )
    source.functions[0].node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(WEIGHT))
    result = written_back(source)
    assert result.ByteSize() < 1.1 * WEIGHT.nbytes
    assert_runs_alike(result, source, {"x": X, "flag": np.array(False)})


@pytest.mark.parametrize("is_initializer", [False, True])
def test_sparse_weights_stay_small(is_initializer):
    values = numpy_helper.from_array(np.array([1.5, -0.0, 2], np.float32), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([0, 7, 12000])), WEIGHT.shape)
    source = make_model([helper.make_node("MatMul", ["x", "w"], ["y"])], {"x": X}, ["y"])
    if is_initializer:  # ONNX's checker then takes the product to be sparse, in the source too
        source.graph.sparse_initializer.append(sparse)
        result = planish.simplify(source, verify=False)
        assert result.graph.sparse_initializer == [sparse]
    else:
        source.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
        result = rewritten(source)
    assert result.ByteSize() < 500
    assert_runs_alike(result, source, {"x": X})


@pytest.mark.parametrize("dtype", sorted(helper.get_all_tensor_dtypes()), ids=TensorProto.DataType.Name)
@pytest.mark.parametrize("count", [0, 5, 2051])
def test_constants_of_every_type(dtype, count):
    array = RNG.integers(-2, 5, count).astype(str if dtype == TensorProto.STRING else np.int64)
    array = array.astype(helper.tensor_dtype_to_np_dtype(dtype))
    tensor = numpy_helper.from_array(array, "k")
    source = make_model([], {}, ["k"], {"k": array}, opset=13)
    result = written_back(source)
    assert result.graph.initializer == [tensor]


@pytest.fixture
def layer(saved):
    return saved("in.onnx", make_model([helper.make_node("MatMul", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": WEIGHT}))


def test_external_data_is_brought_in(layer, tmp_path):
    whole = onnx.load(layer)
    onnx.save(onnx.load(layer), layer, save_as_external_data=True, location="weights")
    planish.convert(layer, layer, verify=False)
    (tmp_path / "weights").unlink()
    assert_runs_alike(layer, whole, {"x": X})


def test_a_replaced_file_keeps_its_permissions(layer, tmp_path):
    layer.chmod(0o640)
    planish.convert(layer, layer, verify=False)
    assert layer.stat().st_mode & 0o777 == 0o640
    run_command("convert", layer, tmp_path / "new.onnx", "--no-verify", umask=0o022)
    assert (tmp_path / "new.onnx").stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_write_that_stops_halfway_leaves_the_old_file(layer, tmp_path, is_killed):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (WEIGHT.nbytes // 2,) * 2)

    before = layer.read_bytes()
    status = -signal.SIGXFSZ if is_killed else 1
    process = run_command("convert", layer, layer, "--no-verify", status=status, preexec_fn=limit_files)
    assert layer.read_bytes() == before
    if not is_killed:
        assert f"{layer}: it cannot be written: File too large" in process.stderr
        assert list(tmp_path.iterdir()) == [layer]


@pytest.mark.parametrize(("make", "message"), [(os.mkdir, "it is a folder"), (os.mkfifo, "it is a device or a pipe")])
def test_only_a_file_is_replaced(layer, tmp_path, make, message):
    make(tmp_path / "out.onnx")
    with pytest.raises(planish.FileError, match=message):
        planish.convert(layer, tmp_path / "out.onnx", verify=False)


@pytest.mark.parametrize("case", corpus_models.cases(), ids=lambda case: case.name)
def test_corpus(case, tmp_path):
    first, second = tmp_path / "first.onnx", tmp_path / "second.onnx"
    planish.convert(case.path, first, verify=False)
    run_command("convert", case.path, second, "--no-verify")
    assert first.read_bytes() == second.read_bytes()
    onnx.checker.check_model(first, full_check=True)
    feeds = case.feeds(0)
    assert relative_error(run_onnxruntime(first, feeds), run_onnxruntime(case.path, feeds)) <= case.error_bound
    source = onnx.load(case.path)
    assert sorted(operators_in(written_back(source))) == sorted(operators_in(source))
