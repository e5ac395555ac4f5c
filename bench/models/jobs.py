"""Whole jobs, each written once over any engine. Inputs are prepared beforehand, so that they are not timed."""

import json
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from bench.case import Array, Tensors
from bench.engines import Loader, Runner
from bench.models import files, samples

ERROR_BOUND = 1e-4
_MOST_TOKENS = 50
_HEAD_SIZE = 64

Work = Callable[..., Tensors]  # takes a runner for each of the job's models


@dataclass(frozen=True)
class Job:
    name: str
    models: Sequence[str]
    prepare: Callable[[], Work]
    error_bound: float = ERROR_BOUND

    def paths(self) -> list[Path]:
        return [files.require(f"{model}.onnx") for model in self.models]

    def load(self, loader: Loader, threads: int) -> list[Runner]:
        return [loader(path, threads) for path in self.paths()]


def jobs() -> list[Job]:
    def exported(name: str, graphs: Sequence[str], prepare: Callable[[], Work]) -> list[Job]:
        return [Job(f"{name}-{how}", [f"{graph}-{how}" for graph in graphs], prepare) for how in files.EXPORTERS]

    return [
        *exported("gpt2", ["gpt2"], _continue_text),
        *exported("whisper", ["whisper-encoder", "whisper-decoder"], _transcribe),
        *exported("t5", ["t5-encoder", "t5-decoder"], _translate),
        *exported("detr", ["detr"], partial(_look, 480, 720)),
        *exported("dinov2", ["dinov2"], partial(_look, 224, 224)),
        Job("piper", ["piper"], _speak),
        Job("minilm", ["minilm"], partial(embed, [(32, words) for words in (12, 40, 7, 25)])),
    ]


def tokenizer(model: str) -> Tokenizer:
    return Tokenizer.from_file(str(files.require(f"{model}-tokenizer.json")))


def _decode(
    decoder: Runner,
    prompt: Sequence[int],
    layers: int,
    heads: int,
    other_feeds: Callable[[int, int], Tensors],  # takes the lengths of the past and of the past with the new tokens
    end: int | None = None,
) -> Tensors:
    """Greedy decoding with a key/value cache. Gives the new tokens, and the logits that chose them."""
    slots = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    cache = {f"past_key_values.{slot}": np.zeros((1, heads, 0, _HEAD_SIZE), np.float32) for slot in slots}
    sequence, past = list(prompt), 0
    logits: list[Array] = []
    while len(logits) < _MOST_TOKENS and sequence[-1] != end:
        outputs = decoder({"input_ids": np.array([sequence[past:]]), **other_feeds(past, len(sequence)), **cache})
        cache = {f"past_key_values.{slot}": outputs[f"present.{slot}"] for slot in slots}
        past = len(sequence)
        logits.append(outputs["logits"][0, -1])
        sequence.append(int(logits[-1].argmax()))
    return {"tokens": np.array(sequence[len(prompt) :]), "logits": np.stack(logits)}


def _continue_text() -> Work:
    prompt = tokenizer("gpt2").encode(samples.PROMPT).ids

    def positions(past: int, total: int) -> Tensors:
        return {"attention_mask": np.ones((1, total), np.int64), "position_ids": np.arange(past, total)[None]}

    return lambda model: _decode(model, prompt, layers=12, heads=12, other_feeds=positions)


def _transcribe() -> Work:
    features = np.load(files.require("speech.npy"))
    markers = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|><|endoftext|>"
    *prompt, end = tokenizer("whisper").encode(markers, add_special_tokens=False).ids

    def work(encoder: Runner, decoder: Runner) -> Tensors:
        heard = encoder({"input_features": features})
        return _decode(decoder, prompt, layers=4, heads=6, other_feeds=lambda past, total: heard, end=end)

    return work


def _translate() -> Work:
    words = tokenizer("t5")
    ids = np.array([words.encode(f"translate English to German: {samples.ENGLISH}").ids])
    mask = np.ones_like(ids)
    start, end = words.encode("<pad></s>", add_special_tokens=False).ids

    def work(encoder: Runner, decoder: Runner) -> Tensors:
        source = encoder({"input_ids": ids, "attention_mask": mask}) | {"encoder_attention_mask": mask}
        return _decode(decoder, [start], layers=6, heads=8, other_feeds=lambda past, total: source, end=end)

    return work


def _look(height: int, width: int) -> Work:
    feeds = {"pixel_values": samples.photograph(height, width)}
    return lambda model: model(feeds)


def _speak() -> Work:
    codes = json.loads(files.require("piper.json").read_text(encoding="utf-8"))["phoneme_id_map"]
    clauses = subprocess.check_output(["espeak-ng", "-q", "--ipa", "-v", "en", samples.SPEECH], encoding="utf-8")
    phonemes = ", ".join(clauses.strip().splitlines())
    ids = [code for symbol in "_".join(f"^{phonemes}.$") for code in codes[symbol]]  # start, padding and end
    feeds = {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0, 1, 0], np.float32),  # the sound's noise, the tempo, the durations' noise
    }
    return lambda model: model(feeds)


def embed(batches: Sequence[tuple[int, int]]) -> Work:
    """Each batch is a number of sentences and the most words in one."""
    words = tokenizer("minilm")
    words.enable_padding()  # to the longest of a batch, in place of the file's fixed length
    inputs = {f"{count}x{most}": text_feeds(words, samples.sentences(count, most, most)) for count, most in batches}
    return lambda model: {name: model(batch)["last_hidden_state"] for name, batch in inputs.items()}


def text_feeds(words: Tokenizer, sentences: list[str]) -> Tensors:
    """The inputs of a model like BERT."""
    encoded = words.encode_batch(sentences)
    return {
        "input_ids": np.array([sentence.ids for sentence in encoded]),
        "attention_mask": np.array([sentence.attention_mask for sentence in encoded]),
        "token_type_ids": np.array([sentence.type_ids for sentence in encoded]),
    }
