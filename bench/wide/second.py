"""The networks of the set `b-`."""

from functools import partial
from itertools import pairwise

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

from bench.networks import FirstOutput
from bench.wide import VOCABULARY
from bench.wide.blocks import Factories, Network, Residual, conv_norm, join_levels

_TIME_WIDTH = 256


def _norm_conv(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))


class _SpatialAttention(Network):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, width)
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        batch, width, rows, columns = x.shape
        parts = self.project(self.norm(x).flatten(2).transpose(1, 2)).chunk(3, 2)
        query, key, value = (part.reshape(batch, rows * columns, 4, -1).transpose(1, 2) for part in parts)
        heads = nn.functional.scaled_dot_product_attention(query, key, value)
        merged: Tensor = self.merge(heads.transpose(1, 2).flatten(2))
        return x + merged.transpose(1, 2).reshape(batch, width, rows, columns)


class _DiffusionBlock(Network):
    def __init__(self, inputs: int, outputs: int, attends: bool) -> None:
        super().__init__()
        self.first = _norm_conv(inputs, outputs)
        self.time = nn.Sequential(nn.SiLU(), nn.Linear(_TIME_WIDTH, outputs))
        self.second = _norm_conv(outputs, outputs)
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)
        self.attention = _SpatialAttention(outputs) if attends else nn.Identity()

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        y: Tensor = self.attention(self.skip(x) + self.second(self.first(x) + self.time(time)[:, :, None, None]))
        return y


class _DiffusionUNet(Network):
    def __init__(self) -> None:
        super().__init__()
        self.time = nn.Sequential(nn.Linear(64, _TIME_WIDTH), nn.SiLU(), nn.Linear(_TIME_WIDTH, _TIME_WIDTH))
        self.stem = nn.Conv2d(4, 64, 3, padding=1)
        self.down = nn.ModuleList([_DiffusionBlock(64, 64, False), _DiffusionBlock(64, 128, True)])
        self.shrink = nn.ModuleList(nn.Conv2d(width, width, 3, 2, 1) for width in (64, 128))
        self.middle = nn.ModuleList([_DiffusionBlock(128, 256, True), _DiffusionBlock(256, 256, False)])
        self.up = nn.ModuleList([_DiffusionBlock(256 + 128, 128, True), _DiffusionBlock(128 + 64, 64, False)])
        self.head = _norm_conv(64, 4)

    def forward(self, latent: Tensor, time: Tensor) -> Tensor:
        angles = time * torch.logspace(1, -3, 32)
        time = self.time(torch.cat([angles.sin(), angles.cos()], 1))
        x: Tensor = self.stem(latent)
        skips = []
        for block, shrink in zip(self.down, self.shrink, strict=True):
            skips.append(block(x, time))
            x = shrink(skips[-1])
        for block in self.middle:
            x = block(x, time)
        for block in self.up:
            x = block(torch.cat([nn.functional.interpolate(x, scale_factor=2), skips.pop()], 1), time)
        x = self.head(x)
        return x


class _DeepLab(Network):
    def __init__(self) -> None:
        super().__init__()
        self.model = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)

    def forward(self, x: Tensor) -> Tensor:
        classes: Tensor = self.model(x)["out"]
        return classes


class _Tagger(Network):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, 256)
        self.lstm = nn.LSTM(256, 256, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(512, 17)

    def forward(self, tokens: Tensor) -> Tensor:
        tags: Tensor = self.head(self.lstm(self.embedding(tokens))[0])
        return tags


def _super_resolution() -> nn.Module:
    """SRResNet, with half of its blocks and one doubling."""

    def block() -> nn.Module:
        return Residual(conv_norm(64, 64, nn.Identity), nn.PReLU(64), conv_norm(64, 64, nn.Identity))

    return nn.Sequential(
        *(nn.Conv2d(3, 64, 9, padding=4), nn.PReLU()),
        Residual(*(block() for _ in range(8)), conv_norm(64, 64, nn.Identity)),
        *(nn.Conv2d(64, 256, 3, padding=1), nn.PixelShuffle(2), nn.PReLU(), nn.Conv2d(64, 3, 9, padding=4)),
    )


def _segformer() -> nn.Module:
    config = transformers.SegformerConfig(num_labels=19)
    return FirstOutput(transformers.SegformerForSemanticSegmentation(config), "pixel_values")


_yolo_conv = partial(conv_norm, activation=nn.SiLU)


class _CrossStage(Network):
    """Half of the channels pass through residual blocks, and every stage of them is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.enter = _yolo_conv(inputs, outputs, kernel=1)
        self.blocks = nn.ModuleList(Residual(_yolo_conv(half, half), _yolo_conv(half, half)) for _ in range(depth))
        self.leave = _yolo_conv((2 + depth) * half, outputs, kernel=1)
        self.halves = [half, half]

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).split(self.halves, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        x = self.leave(torch.cat(parts, 1))
        return x


class _PoolingPyramid(Network):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = _yolo_conv(width, width // 2, kernel=1)
        self.leave = _yolo_conv(2 * width, width, kernel=1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(nn.functional.max_pool2d(parts[-1], 5, 1, 2))
        x = self.leave(torch.cat(parts, 1))
        return x


class _Yolo(Network):
    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, depth: int) -> nn.Module:
            return nn.Sequential(_yolo_conv(width // 2, width, stride=2), _CrossStage(width, width, depth))

        self.fine = nn.Sequential(_yolo_conv(3, 16, stride=2), stage(32, 1), stage(64, 2))
        self.medium = stage(128, 2)
        self.coarse = nn.Sequential(stage(256, 1), _PoolingPyramid(256))
        self.up = nn.ModuleList([_CrossStage(384, 128), _CrossStage(192, 64)])
        self.shrink = nn.ModuleList(_yolo_conv(width, width, stride=2) for width in (64, 128))
        self.down = nn.ModuleList([_CrossStage(192, 128), _CrossStage(384, 256)])
        self.heads = nn.ModuleList(
            nn.Sequential(_yolo_conv(width, 80), _yolo_conv(80, 80), nn.Conv2d(80, 84, 1)) for width in (64, 128, 256)
        )

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        medium = self.medium(fine)
        rising = [self.coarse(medium)]
        for block, skip in zip(self.up, (medium, fine), strict=True):
            rising.append(block(torch.cat([nn.functional.interpolate(rising[-1], scale_factor=2), skip], 1)))
        levels = [rising.pop()]
        for block, shrink in zip(self.down, self.shrink, strict=True):
            levels.append(block(torch.cat([shrink(levels[-1]), rising.pop()], 1)))
        predictions = join_levels([head(level) for head, level in zip(self.heads, levels, strict=True)])
        return torch.cat([predictions[:, :4], predictions[:, 4:].sigmoid()], 1)


class _Conformer(Network):
    """Two strided convolutions shorten the features fourfold; the blocks attend with relative positions."""

    def __init__(self) -> None:
        super().__init__()
        self.shorten = nn.Sequential(nn.Conv2d(1, 64, 3, 2, 1), nn.ReLU(), nn.Conv2d(64, 64, 3, 2, 1), nn.ReLU())
        self.project = nn.Linear(64 * 20, 256)
        config = transformers.Wav2Vec2ConformerConfig(
            hidden_size=256,
            num_hidden_layers=6,
            num_attention_heads=4,
            intermediate_size=1024,
            hidden_act="swish",
            max_source_positions=100,
        )
        self.encoder = transformers.Wav2Vec2ConformerModel(config).encoder

    def forward(self, features: Tensor) -> Tensor:
        states: Tensor = self.encoder(self.project(self.shorten(features[:, None]).transpose(1, 2).flatten(2)))[0]
        return states


class _Tabular(Network):
    def __init__(self) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList(nn.Embedding(VOCABULARY, 32) for _ in range(26))
        widths = pairwise([26 * 32 + 13, 2048, 1024, 512])
        layers = [layer for a, b in widths for layer in (nn.Linear(a, b), nn.ReLU(), nn.LayerNorm(b))]
        self.layers = nn.Sequential(*layers, nn.Linear(512, 8), nn.Sigmoid())

    def forward(self, categories: Tensor, numbers: Tensor) -> Tensor:
        columns = [embedding(categories[:, i]) for i, embedding in enumerate(self.embeddings)]
        scores: Tensor = self.layers(torch.cat([*columns, numbers], 1))
        return scores


NETWORKS: Factories = {
    "b-diffusion-unet": _DiffusionUNet,
    "b-deeplab": _DeepLab,
    "b-mobilevit": partial(timm.create_model, "mobilevit_xs"),
    "b-lstm-tagger": _Tagger,
    "b-super-resolution": _super_resolution,
    "b-mixer": partial(timm.models.MlpMixer, num_blocks=8, embed_dim=384),
    "b-segformer": _segformer,
    "b-yolo": _Yolo,
    "b-conformer": _Conformer,
    "b-tabular": _Tabular,
}
