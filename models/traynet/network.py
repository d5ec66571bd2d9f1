"""The finder and the outliner in PyTorch, for training. Detection runs their ONNX form."""

import torch
from torch import Tensor, nn
from torch.nn import functional

FINDER_START = "mobilenetv4_conv_small.e2400_r224_in1k"
OUTLINER_START = "resnet18.a1_in1k"


class Conv(nn.Module):
    """Convolution, batch norm and ReLU. A norm with fixed statistics is folded in, which is faster."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, relu: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        if self.training:
            x = norm(conv(x))
        else:
            assert norm.running_var is not None and norm.running_mean is not None
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            weight, bias = conv.weight * scale.reshape(-1, 1, 1, 1), norm.bias - norm.running_mean * scale
            x = functional.conv2d(x, weight, bias, conv.stride, conv.padding)
        return x.relu_() if self.relu else x

    def copy(self, conv: nn.Module, norm: nn.Module) -> None:
        self.conv.load_state_dict(conv.state_dict())
        self.norm.load_state_dict(norm.state_dict())


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.first, self.second = Conv(inputs, outputs, 3, stride), Conv(outputs, outputs, relu=False)
        self.shortcut = Conv(inputs, outputs, 1, stride, relu=False) if stride > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x)) + (self.shortcut(x) if self.shortcut else x)).relu_()


class Merge(nn.Module):
    """Coarse features, doubled in size and added to finer ones."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse = Conv(coarse, outputs, 1, relu=False)
        self.fine = nn.Identity() if fine == outputs else Conv(fine, outputs, 1, relu=False)
        self.mix = Conv(outputs, outputs)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(functional.interpolate(self.coarse(coarse), scale_factor=2.0) + self.fine(fine))


def _standardised(pixels: Tensor) -> Tensor:
    """From bytes with channels last to about ImageNet's mean and spread."""
    return pixels.permute(0, 3, 1, 2).float() / 58 - 2


class Finder(nn.Module):
    """Maps at a quarter of the size, as `geometry.propose` reads them. Sides must be multiples of 16."""

    def __init__(self) -> None:
        super().__init__()
        self.to_4 = nn.Sequential(Conv(3, 32, 3, 2), Conv(32, 32, 3, 2), Conv(32, 32, 1))
        self.to_8 = nn.Sequential(Conv(32, 96, 3, 2), Conv(96, 64, 1))
        self.to_16 = nn.Sequential(Conv(64, 96, 3, 2), Residual(96, 96))
        self.at_8, self.at_4 = Merge(96, 64, 64), Merge(64, 32, 32)
        self.maps = nn.Conv2d(32, 5, 1)
        self.maps.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 1.6, 1.6]))

    def forward(self, pixels: Tensor) -> Tensor:
        at_4 = self.to_4(_standardised(pixels))
        at_8 = self.to_8(at_4)
        return self.maps(self.at_4(self.at_8(self.to_16(at_8), at_8), at_4))


class Outliner(nn.Module):
    """For each crop and prompt: the mask's logits, and logits that it is an animal and of the mask's IoU."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Conv(3, 64, 7, 2)
        self.prompt = nn.Conv2d(2, 64, 3, padding=1)
        self.to_4, self.to_8 = Residual(64, 64), Residual(64, 128, 2)
        self.to_16 = nn.Sequential(Residual(128, 256, 2), Residual(256, 256))
        self.summary = nn.Linear(512, 128)
        self.context, self.verdict = nn.Linear(128, 256), nn.Linear(128, 2)
        self.at_8, self.at_4, self.at_2 = Merge(256, 128, 96), Merge(96, 64, 48), Merge(48, 64, 16)
        self.mask = nn.Conv2d(16, 4, 1)

    def forward(self, crops: Tensor, prompts: Tensor) -> tuple[Tensor, Tensor]:
        at_2 = self.stem(_standardised(crops))
        at_4 = self.to_4(functional.max_pool2d(at_2, 3, 2, 1) + self.prompt(prompts))
        at_8 = self.to_8(at_4)
        at_16 = self.to_16(at_8)
        at_point = 8 * functional.avg_pool2d(prompts[:, 1:], 4).to(at_16.dtype) * at_16
        summary = self.summary(torch.cat([at_16.mean((2, 3)), at_point.mean((2, 3))], 1)).relu()
        at_16 = at_16 + self.context(summary).reshape(-1, 256, 1, 1)
        fine = self.at_2(self.at_4(self.at_8(at_16, at_8), at_4), at_2)
        return functional.pixel_shuffle(self.mask(fine), 2), self.verdict(summary)


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.finder, self.outliner = Finder(), Outliner()

    def forward(self, pixels: Tensor, crops: Tensor, prompts: Tensor) -> tuple[Tensor, ...]:
        return self.finder(pixels), *self.outliner(crops, prompts)


def from_imagenet() -> Networks:
    """The first layers of MobileNetV4 for the finder and four blocks of ResNet-18 for the outliner."""
    import timm

    networks = Networks()
    finder, outliner = networks.finder, networks.outliner
    mobile = dict(timm.create_model(FINDER_START, pretrained=True).named_modules())
    own = [layer for layer in (*finder.to_4, *finder.to_8) if isinstance(layer, Conv)]
    own[0].copy(mobile["conv_stem"], mobile["bn1"])
    for layer, block in zip(own[1:], ("0.0", "0.1", "1.0", "1.1"), strict=True):
        layer.copy(mobile[f"blocks.{block}.conv"], mobile[f"blocks.{block}.bn1"])

    resnet = dict(timm.create_model(OUTLINER_START, pretrained=True).named_modules())
    outliner.stem.copy(resnet["conv1"], resnet["bn1"])
    residuals = [layer for layer in outliner.modules() if isinstance(layer, Residual)]
    for residual, block in zip(residuals, ("layer1.0", "layer2.0", "layer3.0", "layer3.1"), strict=True):
        residual.first.copy(resnet[f"{block}.conv1"], resnet[f"{block}.bn1"])
        residual.second.copy(resnet[f"{block}.conv2"], resnet[f"{block}.bn2"])
        if residual.shortcut:
            residual.shortcut.copy(resnet[f"{block}.downsample.0"], resnet[f"{block}.downsample.1"])
    return networks
