"""Programs from PyPI, unmodified, on ONNX Runtime and on Planish. `python -m bench.clients` times them."""

import importlib
import subprocess
import sys
import tempfile
import wave
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import resources
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from bench import PROJECT, engines
from bench.case import Array, Tensors
from bench.models.samples import SPEECH
from bench.timing import steady_ms

MODULES = {engines.PLANISH: "planish.onnxruntime", engines.ONNX_RUNTIME: "onnxruntime"}
FILES = {
    "bench/case.py": "python",
    "examples/run.c": "c",
    "docs/architecture.md": "markdown",
    "pyproject.toml": "toml",
    "Makefile": "makefile",
    "docs/performance.svg": "svg",
}
LINES = ("The ferry left the harbour before sunrise", "Invoice 20481, due on 17 March", "Total: 1,305.60 EUR")
SAMPLE_RATE = 16000
SILENCE_SECONDS = 2


class Answer(NamedTuple):
    """What a user sees, and the scores behind it."""

    results: list[Any]
    scores: Array


Job = Callable[[], Answer]


def _identify_files(magika: ModuleType) -> Job:
    client = magika.Magika()
    paths = [PROJECT / name for name in FILES]

    def job() -> Answer:
        found = client.identify_paths(paths)
        return Answer([str(each.output.label) for each in found], np.array([each.score for each in found]))

    return job


def _page() -> Array:
    from PIL import Image, ImageDraw, ImageFont

    page = Image.new("RGB", (800, 600), "white")
    for row, line in enumerate(LINES):
        ImageDraw.Draw(page).text((40, 100 + 150 * row), line, "black", ImageFont.load_default(32))
    return np.array(page)


def _read_page(rapidocr: ModuleType) -> Job:
    # Named, since it would otherwise ask its server for any of its own files that it does not like.
    folder = Path(str(resources.files(rapidocr) / "models"))
    paths = {f"{part}.model_path": str(next(folder.glob(f"*_{part.lower()}_*.onnx"))) for part in ("Det", "Cls", "Rec")}
    client, page = rapidocr.RapidOCR(params=paths | {"Global.log_level": "error"}), _page()

    def job() -> Answer:
        found = client(page)
        return Answer(list(zip(found.txts, found.boxes.tolist(), strict=True)), np.array(found.scores))

    return job


def recording() -> Array:
    """A sentence twice, with silence before each."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run(["espeak-ng", "-v", "en-us", "-w", file.name, SPEECH.replace(",", "")], check=True)
        with wave.open(file.name) as speech:
            rate, sound = speech.getframerate(), np.frombuffer(speech.readframes(-1), np.int16) / 32768
    spoken = np.interp(np.arange(0, len(sound), rate / SAMPLE_RATE), np.arange(len(sound)), sound)
    return np.tile(np.pad(spoken, (SILENCE_SECONDS * SAMPLE_RATE, 0)), 2).astype(np.float32)


def _find_speech(silero: ModuleType, *, in_blocks: bool) -> Job:
    model = silero.load_silero_vad(onnx=True, sequence=in_blocks)
    sound = recording() if in_blocks else importlib.import_module("torch").from_numpy(recording())

    def job() -> Answer:
        scores = np.asarray(model.audio_forward(sound, SAMPLE_RATE)).ravel()
        return Answer(silero.get_speech_timestamps_from_probs(scores.tolist(), return_seconds=True), scores)

    return job


CLIENTS: dict[str, tuple[str, Callable[[ModuleType], Job]]] = {
    "magika": ("magika", _identify_files),
    "rapidocr": ("rapidocr", _read_page),
    "silero-vad": ("silero_vad", partial(_find_speech, in_blocks=False)),
    "silero-vad-blocks": ("silero_vad", partial(_find_speech, in_blocks=True)),
}


@contextmanager
def _standing_in(engine: str, package: str) -> Iterator[None]:
    """The package is imported anew, so that one process can hold it on both engines."""
    real = importlib.import_module("onnxruntime")
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
    sys.modules["onnxruntime"] = importlib.import_module(MODULES[engine])
    try:
        with mock.patch("socket.getaddrinfo", side_effect=OSError("a client must not download anything")):
            yield
    finally:
        sys.modules["onnxruntime"] = real


def prepare(client: str, engine: str) -> Job:
    package, start = CLIENTS[client]
    with _standing_in(engine, package):
        job = start(importlib.import_module(package))
        job()  # some load their models on first use
    return job


def _as_runner(job: Job) -> engines.Runner:
    def run(_: Tensors) -> Tensors:
        return {"scores": job().scores}

    return run


def _main() -> None:
    print(f"{'ms for one job':20}{engines.PLANISH:>10}{engines.ONNX_RUNTIME:>14}{'speed-up':>10}")
    for client in sys.argv[1:] or CLIENTS:
        runners = {engine: _as_runner(prepare(client, engine)) for engine in MODULES}
        ours, theirs = steady_ms(runners, [{}], seconds=1, least_runs=2).values()
        print(f"{client:20}{ours:10.1f}{theirs:14.1f}{theirs / ours:10.2f}", flush=True)


if __name__ == "__main__":
    _main()
