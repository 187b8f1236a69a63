"""gsplat, which rasterises CUDA tensors."""

import os
import sys
import sysconfig
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor

from humandiff.camera import Camera
from humandiff.errors import HumanDiffError
from humandiff.gaussians import Gaussians

_COMPILE_REMEDY = (
    f"Install a C++ compiler and the CUDA {torch.version.cuda} toolkit, and put its nvcc on PATH or set CUDA_HOME."
)


def render(gaussians: Gaussians, camera: Camera) -> tuple[Tensor, Tensor]:
    from gsplat import rasterization

    tensors = {name: tensor.float() for name, tensor in gaussians.tensors().items()}
    viewmats, Ks = (matrix.detach().to(tensors["means"])[None] for matrix in (camera.viewmat, camera.K))
    images, alphas, _ = rasterization(
        **tensors, viewmats=viewmats, Ks=Ks, width=int(camera.width), height=int(camera.height), packed=False
    )
    return images[0], alphas[0, :, :, 0]


def require_gsplat() -> None:
    """Compile gsplat now, or stop with the remedy. For GPU training, which the CPU rasteriser would hold up."""
    if problem := gsplat_problem():
        raise HumanDiffError(f"Training on a GPU needs gsplat. {problem}")


@cache
def gsplat_problem() -> str | None:
    """Load gsplat's kernels, which compile on a machine's first use. Return the cause and remedy if that fails."""
    try:
        import_module("gsplat")
    except ImportError as error:
        return f"gsplat cannot be imported ({error}). Run `pip install gsplat==1.5.3`."
    try:
        # gsplat deletes torch's build lock, and any unfinished build, as it starts, so other ranks must wait outside.
        # It reports on standard output, which belongs to the caller.
        with FileLock(_build_root() / "humandiff-gsplat.lock"), redirect_stdout(sys.stderr):
            _put_ninja_on_path()
            kernels = import_module("gsplat.cuda._backend")._C
    except Exception as error:  # a build fails in many ways, and none should stop the CPU from rendering
        return f"gsplat did not compile ({_cause(error)}). {_COMPILE_REMEDY}"
    return f"gsplat found no CUDA toolkit to compile with. {_COMPILE_REMEDY}" if kernels is None else None


def _build_root() -> Path:
    from torch.utils.cpp_extension import get_default_build_root

    return Path(os.environ.get("TORCH_EXTENSIONS_DIR") or get_default_build_root())


def _put_ninja_on_path() -> None:
    """pip puts ninja among this environment's scripts, which are only on PATH once it is activated."""
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])


def _cause(error: Exception) -> str:
    """A failed build raises its whole log. The compiler's first complaint says the most."""
    lines = str(error).splitlines() or [type(error).__name__]
    complaints = (line for line in lines if any(mark in line for mark in ("error:", "fatal", "not found")))
    return next(complaints, lines[0]).strip()[-300:]
