"""With trained weights and natural inputs, the precision "fast" stays close to f32, and far closer than bf16 does."""

from functools import cache, partial

import numpy as np
import pytest

from bench import corpus, engines, zoo
from bench.case import relative_error, select
from bench.models import jobs, measure, samples
from bench.speed import by_position

ERROR_BOUND = 1e-3
SHARE_OF_BF16 = 1 / 5
THREADS = 1
UNREADABLE_BY_OPENVINO = {"silero-vad", "selfie-segmentation.tflite", "mnist-lstm.tflite"}


def from_zoo(name, feeds):
    (case,) = select(zoo.cases(), [name])
    zoo.build_missing([case])
    return case.path, feeds()


def photograph():
    return [{"image": samples.photograph(224, 224)}]


def passages():
    words = jobs.tokenizer("minilm")  # BERT has the same vocabulary
    words.enable_padding(length=128)
    return [jobs.text_feeds(words, samples.sentences(1, count, seed=0)) for count in (15, 95)]


def from_job(name, index=0):
    """The first, middle and last calls of one of a job's models, as ONNX Runtime leads up to them."""
    path, calls = list(recorded_calls(name).items())[index]
    return path, [calls[i] for i in sorted({0, len(calls) // 2, len(calls) - 1})]


@cache
def recorded_calls(name):
    return measure.recorded_calls(next(job for job in jobs.jobs() if job.name == name))


def gpt2_reading():
    path, (prompt, *_) = from_job("gpt2-dynamo")
    ids = np.array([jobs.tokenizer("gpt2").encode(samples.sentences(1, 95, seed=0)[0]).ids])
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
    return path, [prompt | feeds]


def from_corpus(case):
    return case.path, [case.feeds(seed) for seed in range(3)]


CORPUS = corpus.cases() + corpus.cases(".tflite")
MODELS = {
    **{name: partial(from_zoo, name, photograph) for name in ("resnet18", "resnet50", "vit-base")},
    **{name: partial(from_zoo, name, passages) for name in ("minilm-128", "bert-base-128")},
    "gpt2-reading": gpt2_reading,
    "gpt2-writing": partial(from_job, "gpt2-dynamo"),
    "whisper-encoder": partial(from_job, "whisper-dynamo", 0),
    "whisper-decoder": partial(from_job, "whisper-dynamo", 1),
    **{case.name: partial(from_corpus, case) for case in CORPUS if case.error_bound == corpus.ERROR_BOUND},
}


@pytest.mark.parametrize("model", MODELS)
def test_fast_is_accurate(model):
    path, inputs = MODELS[model]()

    def outputs(engine):
        return list(map(by_position, map(engines.loader(engine, engines.Mode(engines.FAST))(path, THREADS), inputs)))

    expected = outputs(engines.native_to(path))
    error = max(map(relative_error, outputs(engines.PLANISH), expected))
    print(f"\n{model}: fast {error:.1e}", end=" ")
    assert error <= ERROR_BOUND
    if engines.has_bf16() and model not in UNREADABLE_BY_OPENVINO:
        bf16_error = max(map(relative_error, outputs(engines.OPENVINO_BF16), expected))
        print(f"bf16 {bf16_error:.1e}", end=" ")
        assert error <= SHARE_OF_BF16 * bf16_error
