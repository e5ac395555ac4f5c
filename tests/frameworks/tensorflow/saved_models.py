"""The kinds of file: SavedModels from TF 1, TF 2 and both Keras, checkpoints, and what is no model."""

import shutil

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from graphs import PLAIN, integers, normal, signature_runs, v1


def randomize(model, random):
    """Fresh norms and biases are all ones and zeros, which would hide mistakes."""
    for weight in model.weights:
        if "float" in str(weight.dtype) and np.ptp(weight.numpy()) == 0:
            weight.assign(
                weight.numpy() * random.uniform(0.8, 1.2, weight.shape) + random.uniform(-0.1, 0.1, weight.shape)
            )


def export(case, model, *inputs, examples=None, **facts):
    """For a Keras model with one input. Its norms take their statistics from the examples, so that the input
    still matters at the end of a deep network."""
    randomize(model, case.random)
    if examples is not None:
        for layer in model.layers:
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.momentum = 0.0
        model(keras.tree.map_structure(lambda _: examples, model.input), training=True)
    folder = case.folder / "model"
    if isinstance(model, keras.Model):
        model.export(folder, verbose=False)
    else:
        model.save(folder)
    case.expect(folder, *signature_runs(folder, inputs), **facts)


def convolutional(layers):
    return (12, 12, 3), [
        layers.Conv2D(8, 3, 2, "same"),
        layers.BatchNormalization(),
        layers.ReLU(6.0),
        layers.SeparableConv2D(8, 3, dilation_rate=2, padding="same"),
        layers.PReLU(shared_axes=(1, 2)),
        layers.Conv2DTranspose(4, 3, 2, "same"),
        layers.GroupNormalization(2),
        layers.UpSampling2D(),
        layers.Dropout(0.5),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(5),
        layers.LayerNormalization(),
        layers.Softmax(),
    ]


def recurrent(layers):
    return (None, 3), [
        layers.Conv1D(4, 2, padding="causal", dilation_rate=2),
        layers.LSTM(4, return_sequences=True),
        layers.SimpleRNN(5, return_sequences=True),
        layers.GRU(3, go_backwards=True),
    ]


def keras_models(recorder):
    for version, package in {2: tf_keras, 3: keras}.items():
        for make, inputs in {
            convolutional: [normal(2, 12, 12, 3)],
            recurrent: [normal(2, 5, 3), normal(1, 3, 3)],
        }.items():
            if case := recorder.case(f"keras{version}-{make.__name__}"):
                package.utils.set_random_seed(case.seed)
                shape, layers = make(package.layers)
                export(case, package.Sequential([package.Input(shape, name="x"), *layers]), *inputs)
    if case := recorder.case("keras2-stateful"):
        tf_keras.utils.set_random_seed(case.seed)
        layers = [tf_keras.Input((2, 3), 1, "x"), tf_keras.layers.LSTM(4, stateful=True)]
        export(case, tf_keras.Sequential(layers), *(normal(1, 2, 3) for _ in range(3)))


class Table(tf.Module):
    def __init__(self):
        self.rows, self.total = tf.Variable(normal(6, 3)), tf.Variable(normal(3))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.float32)])
    def look_up(self, ids, unused):
        rows = tf.gather(self.rows, ids)
        return {
            "rows": rows,
            "corners": tf.gather_nd(self.rows, [[0, 0], [5, 2]]),
            "shape": tf.raw_ops.VariableShape(input=self.rows.handle),
        }

    @tf.function(input_signature=[tf.TensorSpec([3], tf.float32)])
    def accumulate(self, x):
        before = self.total + 0
        self.total.assign_add(x)
        middle = self.total * 1
        self.total.assign_sub(self.rows[0])
        return {"before": before, "middle": middle}


def signatures(recorder):
    def save(case):
        table, folder = Table(), case.folder / "model"
        tf.saved_model.save(table, str(folder), {"look_up": table.look_up, "accumulate": table.accumulate})
        return folder

    feeds = {"ids": integers(0, 6, 4), "unused": np.float32(0)}
    for name, part in {"folder": "", "graph": "saved_model.pb", "weights": "variables/variables.index"}.items():
        if case := recorder.case(f"saved-model-by-{name}"):
            folder = save(case)
            case.expect(folder / part, *signature_runs(folder, [feeds], "look_up"), signature="look_up")
    if case := recorder.case("state"):
        folder = save(case)
        case.expect(
            folder, *signature_runs(folder, [{"x": normal(3)} for _ in range(3)], "accumulate"), signature="accumulate"
        )
    if case := recorder.case("several-signatures"):
        case.expect_error(save(case), "'accumulate', 'look_up'; choose one with --signature")
    if case := recorder.case("wrong-signature"):
        case.expect_error(save(case), "no signature 'serve'; the model has 'accumulate'", signature="serve")
    if case := recorder.case("no-variables"):
        shutil.rmtree(save(case) / "variables")
        case.expect_error(case.folder / "model", "weights are missing", signature="look_up")


def first_generation(recorder):
    """A graph for training, in which the one result of inference must be found."""
    for name in ("tf1-saved-model", "tf1-checkpoint", "tf1-cut", "tf1-unfrozen"):
        if not (case := recorder.case(name)):
            continue
        with v1.Session(graph=tf.Graph(), config=PLAIN) as session:
            x, labels = v1.placeholder(tf.float32, [None, 4], "x"), v1.placeholder(tf.float32, [None, 3], "labels")
            hidden = tf.matmul(x, v1.Variable(normal(4, 3), use_resource=False), name="hidden")
            logits = tf.add(hidden, v1.Variable(normal(3), use_resource=True), "logits")
            y = tf.nn.softmax(logits, name="y")
            v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(tf.square(logits - labels)))
            session.run(v1.global_variables_initializer())
            feed = normal(2, 4)
            results = session.run({"y": y, "hidden": hidden, "logits": logits}, {x: feed})
            run = {"x": feed}, {"y": results["y"]}
            if name == "tf1-saved-model":
                v1.saved_model.simple_save(session, str(case.folder / "model"), {"x": x}, {"y": y})
                case.expect(case.folder / "model", run)
            elif name == "tf1-unfrozen":
                (case.folder / "model.pb").write_bytes(session.graph_def.SerializeToString())
                case.expect_error(case.folder / "model.pb", "weights are missing.*freeze the graph")
            else:
                path = v1.train.Saver().save(session, str(case.folder / "model.ckpt")) + ".meta"
                if name == "tf1-checkpoint":
                    case.expect(path, run, outputs=["y"])
                else:
                    case.expect(
                        path,
                        ({"hidden": results["hidden"]}, {"logits": results["logits"]}),
                        inputs=["hidden:0"],
                        outputs=["logits:0"],
                    )


def not_models(recorder):
    for name in ("model.keras", "model.weights.h5"):
        if case := recorder.case(name):
            model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
            (model.save if name == "model.keras" else model.save_weights)(case.folder / name)
            case.expect_error(case.folder / name, r"Keras.*model\.export")
    if case := recorder.case("weights-only"):
        path = tf.train.Checkpoint(table=Table()).write(str(case.folder / "weights"))
        case.expect_error(path + ".index", r"no graph lies beside it.*tf\.saved_model\.save")
    if case := recorder.case("text-graph"):
        with tf.Graph().as_default() as graph:
            tf.constant(1)
        case.expect_error(tf.io.write_graph(graph, str(case.folder), "model.pbtxt"), "as_text=False")


def record(recorder):
    for family in (keras_models, signatures, first_generation, not_models):
        family(recorder)
