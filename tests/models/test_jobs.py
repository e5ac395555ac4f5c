"""Trained models do whole jobs in Planish as they do in ONNX Runtime, and the results make sense."""

import numpy as np
import pytest
from support import relative_error

from bench import engines
from bench.models import files, jobs, samples

THREADS = 2
JOBS = {job.name: job for job in jobs.jobs()}
each_exporter = pytest.mark.parametrize("exporter", files.EXPORTERS)


def agreed_result(name, work=None):
    """Planish's result, once it is known to agree with ONNX Runtime's."""
    job = JOBS[name]
    work = work or job.prepare()
    expected = work(*job.load(engines.loader(engines.ONNX_RUNTIME), THREADS))
    actual = work(*job.load(engines.loader(engines.PLANISH), THREADS))
    if "tokens" in expected:
        assert actual["tokens"].tolist() == expected["tokens"].tolist()
    assert relative_error(actual, expected) <= job.error_bound
    return actual


def text(model, result):
    return jobs.tokenizer(model).decode(result["tokens"].tolist()).strip()


def words(sentence):
    return [word.strip(",.") for word in sentence.lower().split()]


@each_exporter
def test_gpt2_generates_the_same_tokens(exporter):
    tokens = agreed_result(f"gpt2-{exporter}")["tokens"]
    assert len(tokens) == 50
    assert len(set(tokens)) > 15


@each_exporter
def test_whisper_writes_down_what_was_said(exporter):
    assert words(text("whisper", agreed_result(f"whisper-{exporter}"))) == words(samples.SPEECH)


@each_exporter
def test_t5_translates(exporter):
    assert {"haus", "wunderbar", "kinder", "garten", "hund"} <= {*words(text("t5", agreed_result(f"t5-{exporter}")))}


@each_exporter
def test_detr_finds_the_cup_and_the_spoon(exporter):
    cup, spoon = 47, 50  # COCO's numbers
    assert {cup, spoon} <= {*agreed_result(f"detr-{exporter}")["logits"][0].argmax(axis=1)}


@each_exporter
def test_dinov2_agrees(exporter):
    patches = agreed_result(f"dinov2-{exporter}")["last_hidden_state"][0]
    assert patches.std(axis=0).min() > 0.1


@each_exporter
@pytest.mark.parametrize("model", ["detr", "dinov2"])
def test_one_load_takes_images_of_several_sizes(model, exporter):
    def work(run):
        images = [samples.photograph(*size).repeat(batch, axis=0) for batch, *size in [(1, 98, 154), (2, 210, 126)]]
        return {f"{i} {name}": y for i, x in enumerate(images) for name, y in run({"pixel_values": x}).items()}

    agreed_result(f"{model}-{exporter}", work)


def test_piper_speaks_the_same_without_noise():
    sound = agreed_result("piper")["output"]
    assert 3 < sound.size / 22050 < 10  # seconds
    assert np.abs(sound).max() > 0.1


def test_minilm_takes_several_batch_sizes_and_lengths_from_one_load():
    batches = [(1, 1), (1, 90), (3, 17), (32, 12), (2, 5), (7, 50)]
    states = agreed_result("minilm", jobs.embed(batches))
    assert len({array.shape[1] for array in states.values()}) == len(batches)
