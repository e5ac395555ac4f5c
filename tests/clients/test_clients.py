"""Unmodified clients of ONNX Runtime give the same answers on planish.onnxruntime, and the right ones."""

from unittest import mock

import numpy as np
import pytest

from bench import clients, engines


def results_of(client):
    import onnxruntime

    expected = clients.prepare(client, engines.ONNX_RUNTIME)()
    with mock.patch.object(onnxruntime.InferenceSession, "run", side_effect=AssertionError("it is not on Planish")):
        answer = clients.prepare(client, engines.PLANISH)()
    assert answer.results == expected.results
    np.testing.assert_allclose(answer.scores, expected.scores, atol=1e-4)
    return answer.results


def test_magika():
    assert results_of("magika") == list(clients.FILES.values())


def test_rapidocr():
    assert tuple(text for text, _ in results_of("rapidocr")) == clients.LINES


@pytest.mark.parametrize("client", ["silero-vad", "silero-vad-blocks"])
def test_silero_vad(client):
    """Each half of the recording is silence and then a sentence, in which a pause may be found."""
    spans, half = results_of(client), len(clients.recording()) / clients.SAMPLE_RATE / 2
    for start in (0, half):
        inside = [span for span in spans if start <= span["start"] < start + half]
        assert inside[0]["start"] == pytest.approx(start + clients.SILENCE_SECONDS, abs=0.2)
        assert inside[-1]["end"] == pytest.approx(start + half, abs=0.4)
