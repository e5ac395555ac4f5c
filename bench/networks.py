"""The zoo's networks in PyTorch: pretrained ones from Hugging Face, the rest with seeded random weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
import timm
import torch
import torchvision
import transformers
from torch import nn

from bench.case import Case, Tensors

_CALIBRATION_SEEDS = range(1000, 1032)
_BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d


def create(case: Case) -> nn.Module:
    """The case's network, ready for inference. It takes the feeds in order and returns one tensor."""
    torch.manual_seed(0)
    network = _RANDOM[case.name]() if case.name in _RANDOM else _PRETRAINED[case.name]()
    if case.name in _RANDOM:
        images = np.concatenate([case.feeds(seed)["image"] for seed in _CALIBRATION_SEEDS])
        randomize(network, {"image": images})
    return network.eval()


def randomize(network: nn.Module, calibration: Tensors) -> None:
    """Give the network random weights, with statistics that suit a batch of its inputs, and make it ready to run."""
    with torch.no_grad():
        _draw_weights(network)
        _calibrate_batch_norms(network, calibration)
    network.eval()


class FirstOutput(nn.Module):  # type: ignore[misc, unused-ignore]  # the base is unknown without PyTorch
    """Gives a Transformers model the positional inputs and plain output that tracing needs."""

    def __init__(self, model: nn.Module, *input_names: str) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.model(**dict(zip(self.input_names, inputs, strict=True)))[0]
        return output


def _text_encoder(repository: str) -> nn.Module:
    model = transformers.BertModel.from_pretrained(repository, add_pooling_layer=False)
    return FirstOutput(model, "input_ids", "attention_mask", "token_type_ids")


def _vision_transformer() -> nn.Module:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return FirstOutput(model, "pixel_values")


def _whisper_encoder() -> nn.Module:
    return FirstOutput(transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder, "input_features")


def _draw_weights(network: nn.Module) -> None:
    """Replace the initial zeros and ones, behind which a dropped bias, scale or whole block would go unnoticed."""
    for module in network.modules():
        if isinstance(module, _BatchNorm | nn.LayerNorm | nn.GroupNorm | nn.InstanceNorm2d):
            module.weight.uniform_(0.5, 1.0)
            # Centred activations make a deep random network chaotic: it would amplify rounding errors.
            module.bias.normal_(0.5 if isinstance(module, _BatchNorm) else 0.0, 0.2)
        elif isinstance(module, nn.Conv1d | nn.Conv2d | nn.Conv3d | nn.Linear):
            nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
            if module.bias is not None:
                module.bias.normal_(0.0, 0.05)
    for name, parameter in network.named_parameters():
        if name.endswith("layer_scale"):
            parameter.uniform_(0.3, 0.7)


def _calibrate_batch_norms(network: nn.Module, feeds: Tensors) -> None:
    """Measure the running statistics on the given inputs; otherwise activations vanish or explode with depth."""
    network.eval()
    norms = [module for module in network.modules() if isinstance(module, _BatchNorm)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        network(*map(torch.from_numpy, feeds.values()))


_PRETRAINED: dict[str, Callable[[], nn.Module]] = {
    "resnet18": partial(timm.create_model, "resnet18.a1_in1k", pretrained=True),
    "resnet50": partial(timm.create_model, "resnet50.a1_in1k", pretrained=True),
    "vit-base": _vision_transformer,
    "minilm-16": partial(_text_encoder, "sentence-transformers/all-MiniLM-L6-v2"),
    "minilm-128": partial(_text_encoder, "sentence-transformers/all-MiniLM-L6-v2"),
    "bert-base-128": partial(_text_encoder, "google-bert/bert-base-uncased"),
    "whisper-tiny-encoder": _whisper_encoder,
}

_RANDOM: dict[str, Callable[[], nn.Module]] = {
    "mobilenet-v2": torchvision.models.mobilenet_v2,
    "mobilenet-v3-large": torchvision.models.mobilenet_v3_large,
    "efficientnet-b0": torchvision.models.efficientnet_b0,
    "shufflenet-v2": torchvision.models.shufflenet_v2_x1_0,
    "convnext-tiny": torchvision.models.convnext_tiny,
}
