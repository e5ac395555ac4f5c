"""Small files that reach a given size in one respect. Protobuf is encoded here, as its own library limits nesting."""

import json

import numpy as np
from onnx import TensorProto, helper
from support import make_model, one_node_model
from tflite_models import Model, Subgraph, result, table, variable

X = np.ones(1, np.float32)


def field(number, *parts):
    """A field that holds a number, or else the texts and bytes one after another."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    if isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(content)) + content


def onnx_rank(rank):
    return one_node_model("Neg", [np.ones([1] * rank, np.float32)])[0].SerializeToString()


def onnx_tensor_bytes(size):
    """Only an inner tensor has the size, if anything asks for it."""
    nodes = [helper.make_node("Expand", ["x", "shape"], ["wide"]), helper.make_node("ReduceMax", ["wide"], ["y"])]
    return make_model(nodes, {"x": X}, ["y"], {"shape": [size // 4]}).SerializeToString()


def onnx_nested(op, depth):
    """Each level adds to x, and a Loop also lengthens what it carries, so that its shape never settles."""

    def graph(inputs, nodes, outputs):
        ends = [field(number, field(1, name)) for number, names in ((11, inputs), (12, outputs)) for name in names]
        return b"".join([*(field(1, node) for node in nodes), *ends])

    def node(op, inputs, output, **attributes):
        bodies = {name: attributes.pop(name) for name in list(attributes) if isinstance(attributes[name], bytes)}
        encoded = [field(5, field(1, name), field(6, body), field(20, 5)) for name, body in bodies.items()]
        return helper.make_node(op, inputs, [output], **attributes).SerializeToString() + b"".join(encoded)

    inner = node("Neg", ["x" if op == "If" else f"v{depth}"], f"y{depth}")
    for i in range(depth, 0, -1):
        carried = f"v{i - 1}" if i > 1 else "x"
        nodes = [inner, node("Concat", [f"y{i}", "x"], f"z{i}", axis=0)]
        if op == "Loop":
            body = graph([f"i{i}", f"c{i}", f"v{i}"], nodes, [f"c{i}", f"z{i}"])
            inner = node(op, ["once", "", carried], f"y{i - 1}", body=body)
        elif op == "Scan":
            body = graph([f"v{i}", f"s{i}"], [inner, node("Add", [f"y{i}", f"s{i}"], f"z{i}")], [f"z{i}"])
            inner = node(op, [carried, "x"], f"y{i - 1}", body=body, num_scan_inputs=1)
        else:
            other = graph([], [node("Abs", ["x"], f"e{i}")], [f"e{i}"])
            inner = node(op, ["c"], f"y{i - 1}", then_branch=graph([], nodes, [f"z{i}"]), else_branch=other)
    model = make_model([], {"x": X, "c": np.array(True), "once": np.array(1)}, ["y0"])
    top = model.graph.SerializeToString() + field(1, inner)
    model.ClearField("graph")
    return model.SerializeToString() + field(7, top)


def onnx_functions(calls, padding=0):
    """Function i calls the next one calls[i] times in a row. The last is a Neg, with so many bytes of description."""
    model = make_model([helper.make_node("F0", ["x"], ["y"], domain="local")], {"x": X}, ["y"])
    for i, count in enumerate([*calls, 1]):
        op, domain = (f"F{i + 1}", "local") if i < len(calls) else ("Neg", "")
        nodes = [helper.make_node(op, [f"v{j}"], [f"v{j + 1}"], domain=domain) for j in range(count)]
        model.functions.append(helper.make_function("local", f"F{i}", ["v0"], [f"v{count}"], nodes, model.opset_import))
    model.functions[-1].doc_string = "-" * padding
    return model.SerializeToString()


def onnx_sparse(size):
    model = make_model([helper.make_node("Gather", ["w", "i"], ["y"])], {"i": np.array(0)}, ["y"])
    values, indices = helper.make_tensor("w", TensorProto.FLOAT, [1], [1]), helper.make_tensor("", 7, [1], [0])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [size // 4]))
    return model.SerializeToString()


def tflite_subgraphs(calls):
    """As onnx_functions()."""
    model = Model()
    graphs = [model.main, *(Subgraph(model) for _ in calls)]
    for i, graph in enumerate(graphs):
        value = graph.tensor(X)
        for _ in range(calls[i] if i < len(calls) else 0):
            options = table("StableHLOCompositeOptions", name="f", decompositionSubgraphIndex=i + 1)
            value = graph.op("STABLEHLO_COMPOSITE", [value], options=options)
        graph.returns(graph.op("NEG", [value], result()))
    return bytes(model)


def tflite_variable(size):
    model = Model()
    model.main.tensor(variable(size // 4))
    model.main.returns(model.main.op("NEG", [X]))
    return bytes(model)


def tensorflow_node(number, name, op, *inputs, **attributes):
    entries = [field(5, field(1, key), field(2, value)) for key, value in attributes.items()]
    return field(number, field(1, name), field(2, op), *(field(3, name) for name in inputs), *entries)


def tensorflow_functions(calls):
    """As onnx_functions()."""
    floats = field(1, field(6, 1))

    def call(number, name, source, index):
        callee = field(10, field(1, f"f{index}"))
        return tensorflow_node(number, name, "PartitionedCall", source, f=callee, Tin=floats, Tout=floats)

    functions = []
    for i, count in enumerate([*calls, 0]):
        names = ["x", *(f"v{j}:output:0" for j in range(count))]
        nodes = [call(3, f"v{j}", names[j], i + 1) for j in range(count)] or [tensorflow_node(3, "n", "Neg", "x")]
        signature = field(1, field(1, f"f{i}"), field(2, field(1, "x")), field(3, field(1, "y")))
        functions.append(
            field(1, signature, *nodes, field(4, field(1, "y"), field(2, names[-1] if count else "n:y:0")))
        )
    return tensorflow_node(1, "x", "Placeholder", dtype=field(6, 1)) + call(1, "y", "x", 0) + field(2, *functions)


def _tensorflow_inputs():
    shape = field(7, field(2, field(1, 1)))
    x = tensorflow_node(1, "x", "Placeholder", dtype=field(6, 1), shape=shape)
    return x + tensorflow_node(1, "go", "Placeholder", dtype=field(6, 10), shape=field(7, b""))


def tensorflow_loops(depth, within="body"):
    """Each While runs at most once, and lies within the body or the condition of the last. A body lengthens what it
    carries, so that the first guess at its shape fails."""

    def function(name, nodes, results):
        arguments = [field(2, field(1, name)) for name in ("go", "v", "x")]
        signature = field(1, field(1, name), *arguments, *(field(3, field(1, f"r{i}")) for i in range(len(results))))
        returns = [field(4, field(1, f"r{i}"), field(2, result)) for i, result in enumerate(results)]
        return field(1, signature, *nodes, *returns)

    def loop(number, level):
        callees = {"cond": "cond", "body": "body"} | ({within: f"f{level}"} if level < depth else {})
        attributes = {role: field(10, field(1, name)) for role, name in callees.items()}
        return tensorflow_node(number, "w", "While", "go", "x", "x", **attributes)

    def body(name, nodes, addition):
        zero = tensorflow_node(3, "axis", "Const", dtype=field(6, 3), value=field(8, field(1, 3), field(2, b"")))
        longer = tensorflow_node(3, "longer", "ConcatV2", "v", addition, "axis:output:0")
        stop = tensorflow_node(3, "stop", "LogicalNot", "go")
        return function(name, [*nodes, zero, longer, stop], ["stop:y:0", "longer:output:0", "x"])

    def condition(name, nodes, _):
        return function(name, [*nodes, tensorflow_node(3, "on", "LogicalOr", "go", "w:output:0")], ["on:z:0"])

    level = body if within == "body" else condition
    functions = [level(f"f{i}", [loop(3, i + 1)], "w:output:1") for i in range(1, depth)]
    library = field(2, function("cond", [], ["go"]), body("body", [], "x"), *functions)
    return _tensorflow_inputs() + loop(1, 1) + tensorflow_node(1, "y", "Neg", "w:1") + library


def tensorflow_switches(depth):
    """Conditionals of TensorFlow 1, each within the last."""
    nodes, value, go = [], "x", "go"
    for i in range(depth):
        nodes += [(f"s{i}", "Switch", value, go), (f"c{i}", "Switch", go, go), (f"go{i}", "LogicalNot", f"c{i}:1")]
        nodes += [(f"m{i}", "Merge", f"s{i}", f"m{i + 1}")]
        value, go = f"s{i}:1", f"go{i}"
    nodes[-2] = (f"m{depth}", "Neg", value)
    del nodes[-3]
    return _tensorflow_inputs() + b"".join(tensorflow_node(1, *node) for node in nodes)


def tensorflow_repeated(size):
    tensor = field(8, field(1, 1), field(2, field(2, field(1, size // 4))))
    constant = tensorflow_node(1, "w", "Const", dtype=field(6, 1), value=tensor)
    index = tensorflow_node(1, "i", "Placeholder", dtype=field(6, 3), shape=field(7, field(2, field(1, 1))))
    return constant + index + tensorflow_node(1, "y", "Gather", "w", "i")


def paddle_blocks(count):
    """Each block but the last runs the next one on a condition."""

    def variable(name, dtype):
        tensor = field(1, field(1, dtype), field(2, 1))
        return field(3, field(1, name), field(2, field(1, 7), field(3, tensor)))

    def op(kind, inputs, output, attribute=b""):
        slots = [field(1, field(1, slot), field(2, name)) for slot, name in inputs.items()]
        return field(4, *slots, field(2, field(1, "Out"), field(2, output)), field(3, kind), attribute)

    def number(name, value):
        return field(4, field(1, name), field(2, 0), field(3, value))

    def block(i):
        if i == count - 1:
            return op("relu", {"X": "x"}, f"y{i}")
        branch = op("conditional_block", {"Cond": "c"}, f"y{i + 1}", number("sub_block", i + 1))
        return branch + op("relu", {"X": f"y{i + 1}"}, f"y{i}")

    feeds = [op("feed", {"X": "feed"}, name, number("col", i)) for i, name in enumerate("xc")]
    main = b"".join([variable("x", 5), variable("c", 0), *feeds, block(0), op("fetch", {"X": "y0"}, "fetch")])
    return b"".join(field(1, field(1, i), field(2, max(i - 1, 0)), block(i) if i else main) for i in range(count))


def paddle_list(length, slices=0, sums=0):
    """One list repeats the input. Other operators take one member of it, or all."""

    def op(kind, inputs, result, **attributes):
        kept = [{"N": name, "AT": {"D": value}} for name, value in attributes.items()]
        tensor = {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [1]]}
        return {"#": kind, "I": [{"%": i} for i in inputs], "O": [{"%": result, "TT": tensor}], "A": kept}

    ops = [op("1.data", [], 1, name="x"), op("0.combine", [1] * length, 2)]
    ops += [op("0.slice", [2], 3, index=i) for i in range(slices)] + [op("1.add_n", [2], 3)] * sums
    ops += [op("1.relu", [3], 4), op("1.fetch", [4], 5, name="y")]
    return json.dumps({"base_code": {"magic": "pir"}, "program": {"regions": [{"blocks": [{"ops": ops}]}]}}).encode()


def mxnet_chain(count):
    nodes = "".join(f',{{"op":"_copy","name":"n{i}","inputs":[[{i},0]]}}' for i in range(count))
    return f'{{"nodes":[{{"op":"null","name":"x"}}{nodes}],"arg_nodes":[0],"heads":[[{count},0]]}}'.encode()


def tensorflow_outputs(name_length):
    """A node that nothing needs reads the last of 1,025 outputs."""
    name = "n" * name_length
    nodes = [("y", "Neg", "x"), (name, "Unpack"), ("late", "Neg", f"{name}:1024")]
    x = tensorflow_node(1, "x", "Placeholder", dtype=field(6, 1), shape=field(7, field(2, field(1, 1))))
    return x + b"".join(tensorflow_node(1, *node) for node in nodes)


def mxnet_json_depth(depth):
    nodes = '[{"op": "null", "name": "x", "inputs": []}, {"op": "negative", "name": "y", "inputs": [[0, 0]]}]'
    note = "[" * (depth - 1) + "]" * (depth - 1)
    return f'{{"nodes": {nodes}, "arg_nodes": [0], "heads": [[1, 0]], "note": {note}}}'.encode()


def many_unread_captures(count):
    """One branch reads constants, which move into it, and the other as many inputs, which stay captures."""

    def branch(names, output):
        node = helper.make_node("Sum", names, [output])
        return helper.make_graph([node], "body", [], [helper.make_empty_tensor_value_info(output)])

    constants, inputs = {f"k{i}": X * i for i in range(count)}, {f"x{i}": X for i in range(count)}
    branches = {"then_branch": branch([*constants, "x0"], "a"), "else_branch": branch(inputs, "b")}
    if_node = helper.make_node("If", ["c"], ["y"], **branches)
    return make_model([if_node], {"c": np.array(True), **inputs}, ["y"], constants).SerializeToString()


def many_omitted_outputs(count):
    node = helper.make_node("Unknown", ["x"], [""] * count + ["y"], domain="other")
    return make_model([node], {"x": X}, ["y"]).SerializeToString()


def old_scan_with_many_captures(count):
    inputs = {f"x{i}": X for i in range(count)}
    ends = [[helper.make_empty_tensor_value_info(name)] for name in ("item", "sum")]
    body = helper.make_graph([helper.make_node("Sum", ["item", *inputs], ["sum"])], "body", *ends)
    scan = helper.make_node("Scan", ["", "items"], ["y"], body=body, num_scan_inputs=1)
    return make_model([scan], {"items": X.reshape(1, 1, 1), **inputs}, ["y"], opset=8).SerializeToString()


def doubling_constant(times):
    """Folding all of it would take 4 << times bytes. The branch that needs it never runs."""
    nodes = [helper.make_node("Concat", [f"k{i}", f"k{i}"], [f"k{i + 1}"], axis=0) for i in range(times)]
    return _in_untaken_branch([*nodes, helper.make_node("ReduceMax", [f"k{times}"], ["z"])], {"k0": X})


def many_filled_constants(count):
    """Each is 8 MB, and is small enough to fold by itself."""
    nodes = [helper.make_node("Expand", [f"k{i}", "shape"], [f"wide{i}"]) for i in range(count)]
    nodes += [helper.make_node("Concat", [f"wide{i}" for i in range(count)] + ["x"], ["z"], axis=0)]
    return _in_untaken_branch(nodes, {"shape": [2**21], **{f"k{i}": X * i for i in range(count)}})


def _in_untaken_branch(nodes, constants):
    def body(nodes):
        return helper.make_graph(nodes, "body", [], [helper.make_empty_tensor_value_info(nodes[-1].output[0])])

    branch = helper.make_node(
        "If", ["c"], ["y"], then_branch=body([helper.make_node("Neg", ["x"], ["n"])]), else_branch=body(nodes)
    )
    return make_model([branch], {"x": X, "c": np.array(True)}, ["y"], constants).SerializeToString()
