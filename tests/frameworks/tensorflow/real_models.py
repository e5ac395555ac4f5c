"""The corpus's models."""

import numpy as np
import tensorflow as tf
from graphs import normal, run, signature_runs, uniform
from recorder import CORPUS


def face():
    """A drawing that MTCNN takes for a face."""
    y, x = np.mgrid[:240, :320]
    image = np.full((240, 320, 3), 70, np.float32)
    skin, dark = (140, 165, 215), (40, 40, 50)
    for row, column, height, width, color in [
        (110, 160, 82, 62, dark),
        (125, 160, 72, 54, skin),
        (96, 137, 3, 14, dark),
        (96, 183, 3, 14, dark),
        (109, 137, 5, 11, (210, 210, 220)),
        (109, 183, 5, 11, (210, 210, 220)),
        (109, 137, 5, 5, dark),
        (109, 183, 5, 5, dark),
        (139, 160, 4, 11, (95, 115, 165)),
        (162, 160, 5, 20, (80, 80, 160)),
    ]:
        inside = 1 - ((y - row) / height) ** 2 - ((x - column) / width) ** 2
        image += np.clip(inside * 3, 0, 1)[..., None] * (color - image)
    return image


def record(recorder):
    if not CORPUS:
        return
    settings = {"min_size": np.float32(40), "thresholds": np.float32([0.6, 0.7, 0.7]), "factor": np.float32(0.709)}
    for path, feeds, outputs, options in [
        ("ae0/frozen.pb", {"X": uniform(0, 1, 2, 784)}, ["output"], {}),
        ("fsrcnn-x3/FSRCNN_x3.pb", {"IteratorGetNext": uniform(0, 1, 1, 24, 20, 1)}, ["NCHW_output"], {}),
        ("kws-dscnn/DS_CNN_S.pb", {"Mfcc": normal(1, 49, 10)}, ["labels_softmax"], {"inputs": ["Mfcc"]}),
        ("kws-gru/GRU_S.pb", {"Mfcc": normal(1, 25, 10)}, ["labels_softmax"], {"inputs": ["Mfcc"]}),
        (
            "mtcnn/mtcnn.pb",
            {"input": face(), **settings},
            ["prob", "landmarks", "box"],
            {"not_in_tflite": "no sequences"},
        ),
    ]:
        if case := recorder.case("corpus-" + path.split("/")[0]):
            with tf.Graph().as_default() as graph:
                tf.import_graph_def(tf.compat.v1.GraphDef.FromString((CORPUS / "tf" / path).read_bytes()), name="")
            results = run(graph, feeds, {name: f"{name}:0" for name in outputs})
            assert all(result.size for result in results.values())
            case.expect(CORPUS / "tf" / path, (feeds, results), tolerance=1e-3, **options)
    if case := recorder.case("corpus-kws-uncut"):
        case.expect_error(CORPUS / "tf/kws-gru", "DecodeWav .*AudioSpectrogram .*Mfcc .*--input")
    for name, feeds in {
        "basic-pitch": {"input_2": uniform(-1, 1, 1, 43844, 1)},
        "cifar-savedmodel": {"Input": normal(1, 32, 32, 3)},
        "kws-savedmodel": {"input_1": normal(2, 49, 10, 1)},
    }.items():
        if case := recorder.case(f"corpus-{name}"):
            case.expect(CORPUS / "tf" / name, *signature_runs(CORPUS / "tf" / name, [feeds]), tolerance=1e-3)
