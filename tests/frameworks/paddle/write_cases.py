"""Writes Paddle's cases. Each operator is saved in both generations of programs: as JSON, and as protobuf."""

import contextlib
import logging
import warnings

import numpy as np
import paddle
from operators import CASES
from paddle import nn, static
from paddle.vision import models
from recorder import CORPUS, Recorder

GENERATIONS = {"json": contextlib.nullcontext, "protobuf": paddle.pir_utils.OldIrGuard}
SUFFIXES = {"json": ".json", "protobuf": ".pdmodel"}
NOT_IN_TFLITE = {
    **dict.fromkeys(("arrays", "Tagger"), "no sequences"),
    **dict.fromkeys(("bicubic", "bilinear", "nearest"), "Resize: .* needs fixed sizes"),
    "deformable": "DeformConv",
    "gathers": "cannot reduce by 'mul'",
    "integers": "BitwiseAnd",
    "nms": "NonMaxSuppression",
    "regions": "RoiAlign",
    "sampling": "AffineGrid",
}

CORPUS_SHAPES = {
    "ppocr-v2-cls/inference": (2, 3, 32, 100),
    "ppocr-v3-det/inference": (1, 3, 96, 128),
    "ppocr-v2-rec-german/inference": (2, 3, 32, 100),
    "mtcnn-pnet/PNet": (1, 3, 120, 160),
    "facemask-ssd/__model__": (1, 3, 260, 260),
    "mtcnn-rnet-fluid/__model__": (3, 3, 24, 24),
}


def predict(graph, weights, *arrays):
    """Runs saved files as Paddle's users do, but without its rewrites. Gives the inputs and the outputs, by name."""
    config = paddle.inference.Config(*map(str, [graph, weights] if weights else [graph.parent]))
    config.disable_glog_info()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    config.enable_new_ir(graph.suffix == ".json")
    predictor = paddle.inference.create_predictor(config)
    inputs = dict(zip(predictor.get_input_names(), arrays, strict=True))
    for name, array in inputs.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    return inputs, {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}


def write_operator(case, generation, name):
    specs, function, _, error = CASES[name]
    feed, declared = {}, []
    program, startup, executor = static.Program(), static.Program(), static.Executor(paddle.CPUPlace())
    with static.program_guard(program, startup):
        for i, spec in enumerate(specs):
            is_shape = isinstance(spec, tuple)
            array = feed[f"x{i}"] = case.random.normal(size=np.abs(spec)).astype(np.float32) if is_shape else spec
            shape = [-1, *(max(size, -1) for size in (spec if is_shape else spec.shape)[1:])]
            declared.append(static.data(f"x{i}", shape, array.dtype))
        outputs = list(function(*declared))
        executor.run(startup)
        static.save_inference_model(
            str(case.folder / "model"),
            declared,
            outputs,
            executor,
            program=program.clone() if generation == "protobuf" else program,
        )
    graph = case.folder / f"model{SUFFIXES[generation]}"
    if error:
        return case.expect_error(graph, error)
    loaded, _, fetched = static.load_inference_model(str(case.folder / "model"), executor)
    names = [f"fetch_name_{i}" if generation == "json" else value.name for i, value in enumerate(fetched)]
    results = executor.run(loaded, feed=feed, fetch_list=fetched)
    return case.expect(graph, (feed, dict(zip(names, results, strict=True))), not_in_tflite=NOT_IN_TFLITE.get(name))


def write_operators(recorder):
    paddle.enable_static()
    for generation, guard in GENERATIONS.items():
        for name, (_, _, only, _) in CASES.items():
            if only in (None, generation) and (case := recorder.case(f"{name}-{generation}")):
                with guard(), static.scope_guard(static.Scope()):
                    paddle.seed(case.seed)
                    write_operator(case, generation, name)
    paddle.disable_static()


def page(case, shape):
    """Lines of dark marks on a light ground. In mere noise the text detector finds nothing to compare."""
    rows, columns = np.indices(shape[2:])
    marks = np.kron(case.random.random((shape[2] // 2, shape[3] // 2)) < 0.5, np.ones((2, 2)))
    ink = marks * (rows % 32 > 17) * (columns % 10 < 8)
    return (1 - 2 * ink + case.random.normal(0, 0.1, shape)).astype(np.float32)


def write_corpus(recorder):
    for stem, shape in CORPUS_SHAPES.items():
        if not (case := recorder.case("corpus-" + stem.split("/")[0])):
            continue
        graph = CORPUS / "paddle" / stem
        weights = graph.with_name("__params__") if graph.exists() else graph.with_suffix(".pdiparams")
        graph = graph if graph.exists() else graph.with_suffix(".pdmodel")
        run = predict(graph, weights if weights.exists() else None, page(case, shape))
        # Its last squeeze leaves the outputs' ranks to the sizes, and ONNX wants ranks.
        options = {"shapes": {"x": shape}} if stem.endswith("PNet") else {}
        case.expect(graph.parent, run, tolerance=1e-3, **options)
    if case := recorder.case("corpus-graph-only"):
        case.expect_error(CORPUS / "paddle/ppocr-v5-det-pir-graph-only", "234 weights, such as .* are missing")


class Translator(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 32), nn.Embedding(20, 32)
        self.transformer = nn.Transformer(32, 4, 2, 2, 64, activation="gelu")

    def forward(self, tokens):
        length = paddle.shape(tokens)[1]
        x = self.words(tokens) + self.places(paddle.arange(length))
        return self.transformer(x, x, tgt_mask=paddle.triu(paddle.full([length, length], -1e9), 1))


class Tagger(nn.Layer):
    """Its loop over time is Python's, so it is saved as control flow."""

    def __init__(self):
        super().__init__()
        self.words, self.encoder, self.cell = nn.Embedding(50, 16), nn.LSTM(16, 8, 2, "bidirect"), nn.GRUCell(16, 12)

    def forward(self, tokens):
        encoded = self.encoder(self.words(tokens))[0]
        state, steps = paddle.zeros([paddle.shape(tokens)[0], 12]), []
        for i in range(paddle.shape(tokens)[1]):
            state = self.cell(encoded[:, i], state)[1]
            steps.append(state)
        return paddle.stack(steps, 1)


ARCHITECTURES = {
    "alexnet": 224,
    "densenet121": 64,
    "googlenet": 224,
    "inception_v3": 107,
    "mobilenet_v1": 64,
    "mobilenet_v2": 64,
    "mobilenet_v3_small": 64,
    "resnet18": 64,
    "resnext50_32x4d": 64,
    "shufflenet_v2_swish": 64,
    "squeezenet1_1": 64,
}


def write_network(case, network, sample, shape):
    """Batch norms first take their statistics from a pass in training mode, so that no signal dies out.

    Their positive bias keeps a deep random network from amplifying rounding until no two engines agree.
    """
    for layer in network.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0
            layer.bias.set_value(paddle.ones_like(layer.bias))
    with paddle.no_grad():
        network(paddle.to_tensor(sample))
    network.eval()
    spec = [static.InputSpec(shape, sample.dtype, "x")]
    paddle.jit.save(paddle.jit.to_static(network, spec, full_graph=True), str(case.folder / "model"))
    graph = case.folder / "model.json"
    run = predict(graph, graph.with_suffix(".pdiparams"), sample)
    case.expect(graph, run, tolerance=1e-3, not_in_tflite=NOT_IN_TFLITE.get(type(network).__name__))


def write_networks(recorder):
    for name in [*ARCHITECTURES, "transformer", "recurrent"]:
        if not (case := recorder.case(name)):
            continue
        paddle.seed(case.seed)
        if size := ARCHITECTURES.get(name):
            images = case.random.normal(size=(2, 3, size, size)).astype(np.float32)
            write_network(case, getattr(models, name)(num_classes=10), images, [-1, 3, size, size])
        else:
            network = Translator() if name == "transformer" else Tagger()
            write_network(case, network, case.random.integers(50, size=(2, 7)), [-1, -1])


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    recorder = Recorder()
    if recorder.is_large:
        write_networks(recorder)
    else:
        write_operators(recorder)
        if CORPUS:
            write_corpus(recorder)
    recorder.finish()


if __name__ == "__main__":
    main()
