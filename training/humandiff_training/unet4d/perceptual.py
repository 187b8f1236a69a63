"""Eq. 9's φ: the features of an ImageNet VGG, run straight from timm's weight file."""

from collections.abc import Mapping
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from humandiff.errors import HumanDiffError

VGG_19, VGG_16 = "timm/vgg19.tv_in1k", "timm/vgg16.tv_in1k"
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def read_vgg(source: str) -> dict[str, Tensor]:
    """The convolutions of a Hugging Face repository, or of a .safetensors file with torchvision's names."""
    try:
        with safe_open(
            source if Path(source).is_file() else hf_hub_download(source, "model.safetensors"), "pt"
        ) as file:
            names = file.keys()  # the classifier, nine tenths of the file, stays unread
            tensors = {name: file.get_tensor(name).float() for name in names if name.startswith("features.")}
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise HumanDiffError(
            f"Cannot load the VGG {source} ({type(error).__name__}). Check the network, "
            f"or set rendered.vgg to a .safetensors file or another repository, such as {VGG_16}."
        ) from error
    if "features.0.weight" not in tensors:
        raise HumanDiffError(f"{source} is not a VGG with torchvision's names. Set rendered.vgg to {VGG_19}.")
    return tensors


class Perceptual:
    def __init__(self, tensors: Mapping[str, Tensor], blocks: int, device: torch.device) -> None:
        # Layers are numbered in order, and each convolution has a ReLU. So a gap in the numbers is a pooling.
        numbers = sorted({int(name.split(".")[1]) for name in tensors})
        self._blocks: list[list[tuple[Tensor, Tensor]]] = []
        for number in numbers:
            if number - 2 not in numbers:
                self._blocks.append([])
            weight, bias = (tensors[f"features.{number}.{kind}"].to(device) for kind in ("weight", "bias"))
            self._blocks[-1].append((weight, bias))
        del self._blocks[blocks:]
        self._mean, self._deviation = torch.tensor([_IMAGENET_MEAN, _IMAGENET_DEVIATION], device=device)

    def features(self, pictures: Tensor) -> list[Tensor]:  # [P, H, W, 3], 0..1 -> each block's [P, C, h, w]
        x, outputs = ((pictures - self._mean) / self._deviation).permute(0, 3, 1, 2), []
        for index, block in enumerate(self._blocks):
            x = functional.max_pool2d(x, 2) if index else x
            for weight, bias in block:
                x = functional.conv2d(x, weight, bias, padding=1).relu()
            outputs.append(x)
        return outputs

    def distance(self, predicted: Tensor, real: Tensor) -> Tensor:
        """Features have unit length, as in the LPIPS that GaussianCube weighs by the same λ, and so are pixel-sized."""
        with torch.no_grad():
            targets = self.features(real)
        pairs = zip(self.features(predicted), targets, strict=True)
        return torch.stack([(_unit(ours) - _unit(theirs)).abs().mean() for ours, theirs in pairs]).mean()


def _unit(features: Tensor) -> Tensor:
    return functional.normalize(features.float(), dim=1, eps=1e-2)
