"""Text to a rigged, animated human made of 3D Gaussians."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from humandiff.camera import Camera
    from humandiff.clip import Clip
    from humandiff.detail.refiner import refine
    from humandiff.errors import HumanDiffError
    from humandiff.formats.exporting import export
    from humandiff.gaussians import Gaussians
    from humandiff.generator import Generator, load
    from humandiff.rendering import render

__all__ = ["Camera", "Clip", "Gaussians", "Generator", "HumanDiffError", "export", "load", "refine", "render"]

# Importing torch takes a second, which `humandiff --help` should not pay.
_MODULES = {
    "Camera": "camera",
    "Clip": "clip",
    "Gaussians": "gaussians",
    "Generator": "generator",
    "HumanDiffError": "errors",
    "export": "formats.exporting",
    "load": "generator",
    "refine": "detail.refiner",
    "render": "rendering",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'humandiff' has no attribute {name!r}")
    return getattr(import_module(f"humandiff.{_MODULES[name]}"), name)
