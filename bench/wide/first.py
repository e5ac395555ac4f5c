"""The networks of the set `a-`."""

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


class _UNet(Network):
    def __init__(self) -> None:
        super().__init__()
        widths = [16, 32, 64, 128, 256]
        rising = list(pairwise(reversed(widths)))
        self.down = nn.ModuleList(self._stage(a, b) for a, b in pairwise([3, *widths]))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in rising)
        self.up = nn.ModuleList(self._stage(a, b) for a, b in rising)
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def _stage(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(conv_norm(inputs, outputs, nn.ReLU), conv_norm(outputs, outputs, nn.ReLU))

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for stage in self.down:
            skips.append(stage(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for enlarge, stage in zip(self.enlarge, self.up, strict=True):
            x = stage(torch.cat([skips.pop(), enlarge(x)], 1))
        return self.head(x).softmax(1)  # type: ignore[no-any-return, unused-ignore]


class _RetinaNet(Network):
    """ResNet-18, a feature pyramid, and two heads that all levels share."""

    def __init__(self) -> None:
        super().__init__()
        width, anchors, classes = 96, 9, 20
        self.backbone = timm.create_model("resnet18", features_only=True, out_indices=(2, 3, 4))
        extra = torchvision.ops.feature_pyramid_network.LastLevelP6P7(width, width)
        self.pyramid = torchvision.ops.FeaturePyramidNetwork([128, 256, 512], width, extra)
        self.scores = nn.Sequential(self._head(width, anchors * classes), nn.Sigmoid())
        self.boxes = self._head(width, anchors * 4)

    @staticmethod
    def _head(width: int, outputs: int) -> nn.Module:
        tower = [layer for _ in range(4) for layer in (nn.Conv2d(width, width, 3, padding=1), nn.ReLU())]
        return nn.Sequential(*tower, nn.Conv2d(width, outputs, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        levels = self.pyramid({str(i): level for i, level in enumerate(self.backbone(x))}).values()
        return torch.cat([join_levels([head(level) for level in levels]) for head in (self.boxes, self.scores)], 1)


def _swin() -> nn.Module:
    return timm.create_model("swin_tiny_patch4_window7_224", embed_dim=64, depths=(2, 2, 4, 2), num_heads=(2, 4, 8, 16))


def _wav2vec2() -> nn.Module:
    config = transformers.Wav2Vec2Config(
        hidden_size=384, num_hidden_layers=4, num_attention_heads=6, intermediate_size=1536, conv_dim=[256] * 7
    )
    model = transformers.Wav2Vec2ForCTC(config)
    nn.utils.parametrize.remove_parametrizations(model.wav2vec2.encoder.pos_conv_embed.conv, "weight")
    return FirstOutput(model, "input_values")


def _video_resnet() -> nn.Module:
    video = torchvision.models.video.resnet
    network = video.VideoResNet(video.BasicBlock, [video.Conv3DSimple] * 4, [1, 1, 1, 1], video.BasicStem)
    network.stem.append(nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)))
    return network


def _style_transfer() -> nn.Module:
    def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
        return nn.Sequential(nn.ReflectionPad2d(kernel // 2), nn.Conv2d(inputs, outputs, kernel, stride))

    def normed(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
        return nn.Sequential(conv(inputs, outputs, kernel, stride), nn.InstanceNorm2d(outputs, affine=True))

    return nn.Sequential(
        *(normed(3, 32, 9), nn.ReLU(), normed(32, 64, stride=2), nn.ReLU(), normed(64, 128, stride=2), nn.ReLU()),
        *(Residual(normed(128, 128), nn.ReLU(), normed(128, 128)) for _ in range(5)),
        *(nn.Upsample(scale_factor=2), normed(128, 64), nn.ReLU()),
        *(nn.Upsample(scale_factor=2), normed(64, 32), nn.ReLU(), conv(32, 3, 9)),
    )


def _llama() -> nn.Module:
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=512,
        intermediate_size=1376,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
        use_cache=False,
    )
    return FirstOutput(transformers.LlamaForCausalLM(config), "input_ids", "attention_mask")


NETWORKS: Factories = {
    "a-unet": _UNet,
    "a-retinanet": _RetinaNet,
    "a-swin": _swin,
    "a-wav2vec2": _wav2vec2,
    "a-video-resnet": _video_resnet,
    "a-regnet": torchvision.models.regnet_y_800mf,
    "a-densenet": torchvision.models.densenet121,
    "a-inception": partial(torchvision.models.googlenet, aux_logits=False, init_weights=False),
    "a-style-transfer": _style_transfer,
    "a-llama": _llama,
}
