"""Transformers' models as graphs with flat inputs and outputs, named as Hugging Face's own exports name them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import transformers
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

Shapes = dict[str, tuple[int | str, ...]]  # a name stands for a dynamic dimension
_Forward = Callable[..., Sequence[Tensor]]
_HEAD_SIZE = 64  # in all of these models


class _Flat(nn.Module):  # type: ignore[misc]  # PyTorch has no types here
    def __init__(self, model: nn.Module, function: _Forward) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.function(self.model, *inputs))


@dataclass(frozen=True)
class Network:
    pretrained: Callable[[], Any]
    forward: _Forward  # takes the pretrained model, then the inputs in order
    inputs: Shapes
    outputs: Sequence[str]

    def create(self) -> nn.Module:
        return _Flat(self.pretrained(), self.forward).eval()


def _cache_shapes(prefix: str, layers: int, heads: int, length: int | str) -> Shapes:
    shape = ("batch", heads, length, _HEAD_SIZE)
    return {f"{prefix}.{layer}.{part}": shape for layer in range(layers) for part in ("key", "value")}


def _cache(tensors: Sequence[Tensor]) -> Any:
    pairs = list(zip(tensors[::2], tensors[1::2], strict=True))
    cache = transformers.DynamicCache(pairs)
    for layer, pair in zip(cache.layers, pairs, strict=True):
        layer.keys, layer.values = pair  # in place of the constructor's copies, which would be exported too
    return cache


def _tensors(cache: Any) -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def _heads(states: Tensor) -> Tensor:
    return states.view(*states.shape[:2], states.shape[2] // _HEAD_SIZE, _HEAD_SIZE).transpose(1, 2)


def _gpt2(model: Any, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> list[Tensor]:
    cache = _cache(past)
    logits = model(input_ids=ids, attention_mask=mask, position_ids=positions, cache=cache, use_cache=True).logits
    return [logits, *_tensors(cache)]


def _whisper_encoder(model: Any, features: Tensor) -> list[Tensor]:
    """An encoder also gives the keys and values of cross-attention, so that one decoder serves every step."""
    states = model.model.encoder(features)[0]
    attentions = [layer.encoder_attn for layer in model.model.decoder.layers]
    return [_heads(project(states)) for attention in attentions for project in (attention.k_proj, attention.v_proj)]


def _t5_encoder(model: Any, ids: Tensor, mask: Tensor) -> list[Tensor]:
    states = model.encoder(input_ids=ids, attention_mask=mask)[0]
    attentions = [block.layer[1].EncDecAttention for block in model.decoder.block]
    return [_heads(project(states)) for attention in attentions for project in (attention.k, attention.v)]


def _decoder(model: Any, ids: Tensor, *caches: Tensor, **options: Tensor) -> list[Tensor]:
    past, cross = caches[: len(caches) // 2], caches[len(caches) // 2 :]
    cache = transformers.EncoderDecoderCache(_cache(past), _cache(cross))
    encoded = BaseModelOutput(cross[0][:, 0])  # with a full cache, only its batch size and length are read
    logits = model(decoder_input_ids=ids, encoder_outputs=encoded, cache=cache, use_cache=True, **options).logits
    return [logits, *_tensors(cache.self_attention_cache)]


def _t5_decoder(model: Any, ids: Tensor, source_mask: Tensor, *caches: Tensor) -> list[Tensor]:
    return _decoder(model, ids, *caches, attention_mask=source_mask)


def _first_two_outputs(model: Any, pixels: Tensor) -> Sequence[Tensor]:
    outputs: Sequence[Tensor] = model(pixel_values=pixels)[:2]
    return outputs


_WHISPER = partial(transformers.WhisperForConditionalGeneration.from_pretrained, "openai/whisper-tiny")
_WHISPER_CROSS = _cache_shapes("cross", 4, 6, 1500)
_T5 = partial(transformers.T5ForConditionalGeneration.from_pretrained, "google-t5/t5-small")
_T5_CROSS = _cache_shapes("cross", 6, 8, "source")
_TOKENS = ("batch", "length")
_SOURCE = ("batch", "source")
_IMAGE: Shapes = {"pixel_values": ("batch", 3, "height", "width")}

NETWORKS = {
    "gpt2": Network(
        partial(transformers.GPT2LMHeadModel.from_pretrained, "openai-community/gpt2"),
        _gpt2,
        {"input_ids": _TOKENS, "attention_mask": ("batch", "total"), "position_ids": _TOKENS}
        | _cache_shapes("past_key_values", 12, 12, "past"),
        ["logits", *_cache_shapes("present", 12, 12, "total")],
    ),
    "whisper-encoder": Network(_WHISPER, _whisper_encoder, {"input_features": ("batch", 80, 3000)}, [*_WHISPER_CROSS]),
    "whisper-decoder": Network(
        _WHISPER,
        _decoder,
        {"input_ids": _TOKENS, **_cache_shapes("past_key_values", 4, 6, "past"), **_WHISPER_CROSS},
        ["logits", *_cache_shapes("present", 4, 6, "total")],
    ),
    "t5-encoder": Network(_T5, _t5_encoder, {"input_ids": _SOURCE, "attention_mask": _SOURCE}, [*_T5_CROSS]),
    "t5-decoder": Network(
        _T5,
        _t5_decoder,
        {"input_ids": _TOKENS, "encoder_attention_mask": _SOURCE}
        | _cache_shapes("past_key_values", 6, 8, "past")
        | _T5_CROSS,
        ["logits", *_cache_shapes("present", 6, 8, "total")],
    ),
    "detr": Network(
        partial(transformers.DetrForObjectDetection.from_pretrained, "facebook/detr-resnet-50"),
        _first_two_outputs,
        _IMAGE,
        ["logits", "pred_boxes"],
    ),
    "dinov2": Network(
        partial(transformers.Dinov2Model.from_pretrained, "facebook/dinov2-small"),
        _first_two_outputs,
        _IMAGE,
        ["last_hidden_state", "pooler_output"],
    ),
}
