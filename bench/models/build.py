"""Puts the jobs' files into the cache. `python -m bench.models.build FILE...` replaces cached files."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import transformers
from huggingface_hub import hf_hub_download
from scipy import signal
from scipy.io import wavfile

from bench.models import export, files, samples
from bench.models.networks import NETWORKS

_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_DOWNLOADS = {
    "gpt2-tokenizer.json": ("openai-community/gpt2", "tokenizer.json"),
    "whisper-tokenizer.json": ("openai/whisper-tiny", "tokenizer.json"),
    "t5-tokenizer.json": ("google-t5/t5-small", "tokenizer.json"),
    "minilm-tokenizer.json": ("Xenova/all-MiniLM-L6-v2", "tokenizer.json"),
    "minilm.onnx": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper.onnx": ("rhasspy/piper-voices", _VOICE),
    "piper.json": ("rhasspy/piper-voices", f"{_VOICE}.json"),
}


def _write_speech_features(path: Path) -> None:
    with tempfile.NamedTemporaryFile(suffix=".wav") as recording:
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", recording.name, samples.SPEECH], check=True)
        rate, sound = wavfile.read(recording.name)
    extractor = transformers.WhisperFeatureExtractor()
    sound = signal.resample_poly(sound / 32768, extractor.sampling_rate, rate)
    np.save(path, extractor(sound, sampling_rate=extractor.sampling_rate, return_tensors="np").input_features)


def _write(path: Path) -> None:
    if path.name in _DOWNLOADS:
        shutil.copyfile(hf_hub_download(*_DOWNLOADS[path.name]), path)
    elif path.name == "speech.npy":
        _write_speech_features(path)
    else:
        network, exporter = path.stem.rsplit("-", 1)
        export.export(NETWORKS[network], exporter, path)


def build(name: str) -> None:
    path = files.location(name)
    print(f"building {path}", file=sys.stderr)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as unfinished:
        _write(Path(unfinished, name))
        # The model comes after its external data, because its presence stands for both.
        for file in sorted(Path(unfinished).iterdir(), key=lambda file: file.name == name):
            file.replace(path.parent / file.name)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        build(argument)
