"""Records a function as a frozen graph, or an object as a SavedModel, with what TensorFlow computes."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
RANDOM = np.random.default_rng(0)
# Grappler takes longer than these graphs do, and the oracle should run them as they are written.
PLAIN = v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
PLAIN.graph_options.rewrite_options.disable_meta_optimizer = True

# The cases that Planish cannot write as TFLite, with what its refusal names.
NOT_IN_TFLITE = {
    "bitcast": "BitCast",
    "bits": "BitwiseAnd",
    "buckets-exact": "cannot compute in float64",
    "cumprod": "CumProd",
    "determinant": "Det",
    "scatter-max": "reduce by 'max'",
    "scatter-min": "reduce by 'min'",
    "shifts": "BitShift",
    "unique": "Unique",
    "tf1-array-ragged": "no sequences",
    "tf2-array-ragged": "no sequences",
}


def normal(*shape):
    return np.asarray(RANDOM.standard_normal(shape), np.float32)


def uniform(low, high, *shape):
    return np.asarray(RANDOM.uniform(low, high, shape), np.float32)


def integers(low, high, *shape, dtype=np.int32):
    return np.asarray(RANDOM.integers(low, high, shape), dtype)


def flags(*shape):
    return integers(0, 2, *shape, dtype=bool)


@dataclass
class Free:
    """An input of which the graph knows the rank, but not the sizes of these axes."""

    array: np.ndarray
    axes: tuple = (0,)


def placeholder(name, given):
    array, free = (given.array, given.axes) if isinstance(given, Free) else (np.asarray(given), ())
    return v1.placeholder(array.dtype, [None if i in free else n for i, n in enumerate(array.shape)], name), array


def build(function, inputs):
    with tf.Graph().as_default() as graph:
        fed = [placeholder(f"x{i}", given) for i, given in enumerate(inputs)]
        results = tf.nest.flatten(function(*(tensor for tensor, _ in fed)))
        outputs = {f"y{i}": tf.identity(result, f"y{i}") for i, result in enumerate(results)}
    return graph, {tensor.op.name: array for tensor, array in fed}, outputs


def run(graph, feeds, outputs):
    with v1.Session(graph=graph, config=PLAIN) as session:
        return session.run(outputs, {f"{name}:0": array for name, array in feeds.items()})


def frozen(recorder, name, function, *inputs, oracle=None, error=None, more=(), by_sinks=False, **facts):
    """The function gives any nest of tensors. `oracle` stands in for it where TensorFlow has no kernel for the CPU.
    `more` holds the inputs of further runs. Under `by_sinks`, Planish has to find the outputs."""
    if not (case := recorder.case(name)):
        return
    graph, feeds, outputs = build(function, inputs)
    path = case.folder / "model.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    if not by_sinks:
        facts["outputs"] = list(outputs)
    if error:
        case.expect_error(path, error, **facts)
        return
    if oracle:
        graph, _, outputs = build(oracle, inputs)
    runs = [feeds, *(dict(zip(feeds, map(np.asarray, arrays), strict=True)) for arrays in more)]
    case.expect(
        path, *((feeds, run(graph, feeds, outputs)) for feeds in runs), not_in_tflite=NOT_IN_TFLITE.get(name), **facts
    )


def signature_runs(folder, all_feeds, key="serving_default"):
    """Runs a SavedModel as TensorFlow Serving does. An array stands for the only input."""
    with v1.Session(graph=tf.Graph(), config=PLAIN) as session:
        signature = v1.saved_model.load(session, ["serve"], str(folder)).signature_def[key]
        assert signature.outputs
        outputs = {name: info.name for name, info in signature.outputs.items()}
        all_feeds = [each if isinstance(each, dict) else dict.fromkeys(signature.inputs, each) for each in all_feeds]
        return [
            (feeds, session.run(outputs, {signature.inputs[name].name: array for name, array in feeds.items()}))
            for feeds in all_feeds
        ]
