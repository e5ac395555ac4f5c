"""Whole networks, with random weights."""

import keras
import numpy as np
from graphs import integers, uniform
from keras import layers
from saved_models import export

# With the side of the image.
APPLICATIONS = {
    "ConvNeXtTiny": 64,
    "DenseNet121": 64,
    "EfficientNetB0": 64,
    "EfficientNetV2B0": 64,
    "InceptionV3": 75,
    "MobileNet": 64,
    "MobileNetV2": 64,
    "MobileNetV3Small": 64,
    "ResNet50": 64,
    "VGG16": 32,
    "Xception": 71,
}


def transformer():
    x = keras.Input((None,), dtype="int32", name="x")
    y = layers.Embedding(50, 32, mask_zero=True)(x)
    for _ in range(2):
        y = layers.LayerNormalization()(y + layers.MultiHeadAttention(4, 8)(y, y, use_causal_mask=True))
        y = layers.LayerNormalization()(y + layers.Dense(32)(layers.Dense(64, "gelu")(y)))
    return keras.Model(x, layers.Dense(50)(y))


def recurrent():
    return keras.Sequential(
        [
            keras.Input((None,), dtype="int32", name="x"),
            layers.Embedding(50, 16, mask_zero=True),
            layers.Bidirectional(layers.LSTM(16, return_sequences=True)),
            layers.GRU(16, return_sequences=True),
            layers.SimpleRNN(8),
            layers.Dense(4),
        ]
    )


def record(recorder):
    for name, side in APPLICATIONS.items():
        if case := recorder.case(name):
            keras.utils.set_random_seed(case.seed)
            x = keras.Input((side, side, 3), name="x")
            model = getattr(keras.applications, name)(
                weights=None, input_tensor=x, classes=10, classifier_activation=None
            )
            images = uniform(0, 255, 16, side, side, 3) * uniform(0.2, 1, 16, 1, 1, 3)
            export(case, model, images[:2], examples=images, tolerance=1e-3)
            with np.load(case.folder / "runs.npz") as arrays:
                first, second = arrays["0.out.0"]
            assert np.linalg.norm(first - second) > 0.01 * np.linalg.norm(first), f"{name} ignores its input"
            keras.backend.clear_session()
    for make in (transformer, recurrent):
        if case := recorder.case(make.__name__):
            keras.utils.set_random_seed(case.seed)
            tokens = integers(1, 50, 2, 9)
            tokens[1, 6:] = 0
            export(case, make(), tokens, tokens[:1, :4], tolerance=1e-3)
