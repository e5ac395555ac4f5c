"""Writes MXNet's cases: operators as checkpoints, and whole networks as Gluon exports them."""

import json
import os
import struct
import warnings

os.environ["MXNET_ENGINE_TYPE"] = "NaiveEngine"
os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"  # its fusions change the results of a model in the corpus
os.environ["MXNET_SUBGRAPH_VERBOSE"] = os.environ["MXNET_STORAGE_FALLBACK_LOG_VERBOSE"] = "0"

import mxnet as mx
import numpy as np
from mxnet import gluon
from mxnet.gluon import nn
from operators import CASES
from recorder import CORPUS, Recorder

NOT_IN_TFLITE = {"deformable": "DeformConv", "nms": "NonMaxSuppression", "regions": "RoiAlign"}

CORPUS_SHAPES = {
    "mtcnn-pnet": (1, 3, 120, 160),
    "mtcnn-onet": (2, 3, 48, 48),
    "mobileface-v1": (1, 1, 100, 100),
    "mobileface-v3": (2, 3, 112, 112),
    "lffd-plate-small": (1, 3, 160, 192),
    "deepfm": (3, 34),
}


def predict(graph, weights, inputs):
    """Runs saved files, with zeros for any labels. Gives the inputs and the outputs, by name."""
    symbol = mx.sym.load(str(graph))
    stored = {name[4:]: array for name, array in (mx.nd.load(str(weights)) or {}).items()}
    shapes = {name: array.shape for name, array in {**stored, **inputs}.items() if name in symbol.list_arguments()}
    executor = symbol.simple_bind(mx.cpu(), "null", **shapes)
    for name, array in {**executor.arg_dict, **executor.aux_dict}.items():
        if name in stored:
            stored[name].tostype("default").copyto(array)
    results = executor.forward(**inputs)
    return inputs, {name: result.asnumpy() for name, result in zip(symbol.list_outputs(), results, strict=True)}


def open_shapes(inputs):
    return {name: [None, *array.shape[1:]] for name, array in inputs.items()}


def write_operator(case, name):
    specs, function, shapes, error = CASES[name]
    arrays = [case.random.normal(size=spec).astype(np.float32) if isinstance(spec, tuple) else spec for spec in specs]
    inputs = {f"x{i}": array for i, array in enumerate(arrays)}
    variables = [mx.sym.var(name) for name in inputs]
    if mx.is_np_shape():
        outputs = [y.as_nd_ndarray() for y in function(*(x.as_np_ndarray() for x in variables))]
    else:
        outputs = function(*variables)
    symbol = mx.sym.Group(outputs)
    graph, weights = case.folder / "model-symbol.json", case.folder / "model-0000.params"
    symbol.save(str(graph))
    options = {"shapes": open_shapes(inputs)} if shapes else {}
    if error:
        return case.expect_error(graph, error, **options)
    arguments, _, statistics = symbol.infer_shape(**{name: array.shape for name, array in inputs.items()})
    stored = {
        f"arg:{name}": mx.nd.array(case.random.normal(0, 0.5, shape))
        for name, shape in zip(symbol.list_arguments(), arguments, strict=True)
        if name not in inputs and not name.endswith("_label")
    }
    for name, shape in zip(symbol.list_auxiliary_states(), statistics, strict=True):
        stored[f"aux:{name}"] = mx.nd.array(case.random.uniform(0.5, 1.5, shape))
    stored = {name: array.tostype("row_sparse") if "embedding" in name else array for name, array in stored.items()}
    mx.nd.save(str(weights), stored)
    return case.expect(
        graph, predict(graph, weights, inputs), not_in_tflite=NOT_IN_TFLITE.get(case.folder.name), **options
    )


def old_params(arrays, has_magic):
    """As version 0.11 wrote them, or those before it."""
    data = struct.pack("<3Q", 0x112, 0, len(arrays))
    for array in arrays.values():
        start, size = ([0xF993FAC8, array.ndim], "q") if has_magic else ([array.ndim], "I")
        data += struct.pack(f"<{len(start)}I{array.ndim}{size}3i", *start, *array.shape, 1, 0, 0) + array.tobytes()
    return data + struct.pack("<Q", len(arrays)) + b"".join(struct.pack("<Q", len(n)) + n.encode() for n in arrays)


def write_old_files(case, has_magic):
    """A graph of version 0.8: no statistics among the inputs, and hints without underscores."""
    nodes = [{"op": "null", "name": name, "param": {}, "inputs": []} for name in ("data", "bn_gamma", "bn_beta")]
    for op, name, param, inputs in (
        ("BatchNorm", "bn", {"fix_gamma": "False", "eps": "1e-2"}, [0, 1, 2]),
        ("_MulScalar", "twice", {"scalar": "2"}, [3]),
        ("_Plus", "sum", {}, [3, 4]),
        ("Reshape", "rows", {"shape": "(0L, -1L)"}, [5]),
    ):
        edges = [[node, 0] for node in inputs]
        nodes.append({"op": op, "name": name, "param": param, "attr": {"lr_mult": "2"}, "inputs": edges})
    graph, weights = case.folder / "old-symbol.json", case.folder / "old-0007.params"
    graph.write_text(json.dumps({"nodes": nodes, "arg_nodes": [0, 1, 2], "heads": [[6, 0]]}))
    names = "arg:bn_gamma", "arg:bn_beta", "aux:bn_moving_mean", "aux:bn_moving_var"
    weights.write_bytes(old_params({name: case.random.random(3, np.float32) for name in names}, has_magic))
    inputs = {"data": case.random.random((2, 3, 4, 5), np.float32)}
    case.expect(weights, predict(graph, weights, inputs), shapes=open_shapes(inputs))


def write_corpus(case, name):
    folder, shape = CORPUS / "mxnet" / name, CORPUS_SHAPES[name]
    data = case.random.integers(3816, size=shape) if name == "deepfm" else case.random.random(shape)
    inputs = {"data": data.astype(np.float32)}
    with mx.np_shape(name == "deepfm"):
        run = predict(next(folder.glob("*.json")), next(folder.glob("*.params")), inputs)
    case.expect(folder, run, tolerance=1e-3, **({"shapes": open_shapes(inputs)} if name == "deepfm" else {}))


class Encoder(gluon.HybridBlock):
    """A transformer, written as GluonNLP writes it."""

    def __init__(self):
        super().__init__()
        with self.name_scope():
            self.words, self.places = nn.Embedding(50, 32), nn.Embedding(20, 32)
            self.layers = nn.HybridSequential()
            for _ in range(2):
                self.layers.add(*(nn.Dense(units, flatten=False) for units in (96, 32, 64, 32)))
                self.layers.add(nn.LayerNorm(), nn.LayerNorm())

    def hybrid_forward(self, ops, tokens):
        x = ops.broadcast_add(self.words(tokens), self.places(ops.contrib.arange_like(tokens, axis=1)))
        for i in range(0, len(self.layers), 6):
            project, merge, widen, narrow, first_norm, second_norm = (self.layers[i + j] for j in range(6))
            heads = project(x).reshape((0, 0, 4, -1)).transpose((0, 2, 1, 3)).reshape((-1, 0, 0), reverse=True)
            queries, keys, values = heads.split(3, -1)
            scores = ops.batch_dot(ops.contrib.div_sqrt_dim(queries), keys, transpose_b=True)
            mixed = ops.batch_dot(scores.softmax(), values).reshape((-1, 4, 0, 0), reverse=True)
            x = first_norm(x + merge(mixed.transpose((0, 2, 1, 3)).reshape((0, 0, -1))))
            x = second_norm(x + narrow(ops.LeakyReLU(widen(x), act_type="gelu")))
        return x


def tagger():
    network = nn.HybridSequential()
    network.add(nn.Embedding(50, 16), gluon.rnn.LSTM(8, 2, "NTC", bidirectional=True), gluon.rnn.GRU(12, layout="NTC"))
    network.add(nn.Dense(5, flatten=False))
    return network


ARCHITECTURES = {
    "alexnet": 96,
    "densenet121": 224,
    "inceptionv3": 299,
    "mobilenet0.5": 64,
    "mobilenetv2_0.5": 64,
    "resnet18_v1": 64,
    "resnet50_v2": 64,
    "squeezenet1.0": 224,
    "squeezenet1.1": 224,
    "vgg11_bn": 32,
}


def write_network(case, name):
    """Batch norms first take their statistics from a pass in training mode, so that no signal dies out."""
    mx.random.seed(case.seed)
    if size := ARCHITECTURES.get(name):
        network = gluon.model_zoo.vision.get_model(name, classes=10)
        sample = case.random.normal(size=(2, 3, size, size)).astype(np.float32)
    else:
        network = Encoder() if name == "transformer" else tagger()
        sample = case.random.integers(50, size=(2, 7)).astype(np.float32)
    network.initialize(mx.init.MSRAPrelu())
    network.apply(lambda block: isinstance(block, nn.BatchNorm) and block._kwargs.update(momentum=0))
    network.hybridize()
    with mx.autograd.record():
        output = network(mx.nd.array(sample))
    output.backward()
    network.export(str(case.folder / "model"))
    inputs = {"data": sample[:1] if size else sample}
    run = predict(case.folder / "model-symbol.json", case.folder / "model-0000.params", inputs)
    options = {} if size else {"shapes": {"data": ["batch", "length"]}}
    case.expect(case.folder, run, tolerance=1e-3, not_in_tflite=NOT_IN_TFLITE.get(name), **options)


def main():
    warnings.simplefilter("ignore")
    recorder = Recorder()
    for name in [*ARCHITECTURES, "transformer", "recurrent"] if recorder.is_large else CASES:
        if case := recorder.case(name):
            with mx.np_shape(name.startswith("numpy")):
                (write_network if recorder.is_large else write_operator)(case, name)
    for has_magic in () if recorder.is_large else (False, True):
        if case := recorder.case("params-v1" if has_magic else "params-v0"):
            write_old_files(case, has_magic)
    for name in CORPUS_SHAPES if CORPUS and not recorder.is_large else ():
        if case := recorder.case(f"corpus-{name}"):
            write_corpus(case, name)
    recorder.finish()


if __name__ == "__main__":
    main()
