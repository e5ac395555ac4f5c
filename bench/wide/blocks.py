"""Pieces that several of the networks are made of."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Factories = dict[str, Callable[[], nn.Module]]


class Network(nn.Module):  # type: ignore[misc, unused-ignore]  # the base is unknown without PyTorch
    """The base of the modules here."""


class Residual(Network):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.branch = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x + self.branch(x)
        return y


def conv_norm(inputs: int, outputs: int, activation: type[nn.Module], kernel: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation())


def join_levels(maps: list[Tensor]) -> Tensor:
    """A detector's predictions at all scales, as [batch, channels, positions]."""
    return torch.cat([level.flatten(2) for level in maps], 2)
