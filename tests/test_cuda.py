"""gsplat against the CPU rasteriser. Run with -s to see the differences and timings."""

import time

import pytest
import torch

from figures import figure
from humandiff import Gaussians, render
from humandiff.camera import orbit_camera
from humandiff.rendering import cpu, require_gsplat
from slow_rasteriser import picture_and_gradients, random_scene, relative_error

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def figure_scene(size):
    gaussians, camera = figure()[0], orbit_camera((0, 0, 0.88), 3.6, 25, size, size, elevation_degrees=7)
    # Two micrometres more between all depths, so that rounding cannot sort them differently on the two devices.
    forward = camera.viewmat[2, :3]
    gaussians.means.add_(2e-6 * (gaussians.means @ forward).argsort().argsort()[:, None] * forward)
    return gaussians, camera


SCENES = {
    "figure at 256 px": lambda: figure_scene(256),
    "figure at 512 px": lambda: figure_scene(512),
    "deep enough to end pixels": lambda: random_scene(200, 0.5, spread=0.3),
    "around and behind the camera": lambda: random_scene(150, 0.6, spread=1.5),
}


@pytest.fixture(scope="module")
def gsplat():
    start = time.perf_counter()
    require_gsplat()
    print(f"\ngsplat ready in {time.perf_counter() - start:.1f} s on {torch.cuda.get_device_name()}")


def milliseconds(gaussians, camera, backward, repeats=20):
    leaves = Gaussians(**{name: t.detach().requires_grad_(backward) for name, t in gaussians.tensors().items()})
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        image, _ = render(leaves, camera)
        if backward:
            image.sum().backward()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * sorted(times)[repeats // 2]


@pytest.mark.parametrize("scene", SCENES)
def test_gsplat_agrees_with_the_cpu(gsplat, scene):
    gaussians, camera = SCENES[scene]()
    on_cpu, on_gpu = (picture_and_gradients(render, gaussians.to(device), camera) for device in ("cpu", "cuda"))
    errors = {name: relative_error(on_gpu[name], on_cpu[name]) for name in on_cpu}
    print(f"\n{scene}")
    for name, error in errors.items():
        print(f"  {name:10} relative error {error:.1e}, largest {(on_gpu[name] - on_cpu[name]).abs().max():.1e}")
    for device in ("cpu", "cuda"):
        forward, both = (milliseconds(gaussians.to(device), camera, backward) for backward in (False, True))
        print(f"  {device:10} forward {forward:.2f} ms, with backward {both:.2f} ms")
    # gsplat's fast maths moves a few alphas across the cut-off of 1/255.
    assert max(errors["image"], errors["alpha"]) < 1e-3
    assert max(errors.values()) < 1e-2


def test_mixed_precision_renders_in_float32(gsplat):
    gaussians, camera = random_scene(50, 0.2)
    halves = {name: t.cuda().bfloat16().requires_grad_() for name, t in gaussians.tensors().items()}
    with torch.autocast("cuda", torch.bfloat16):
        image, alpha = render(Gaussians(**halves), camera)
    image.sum().backward()
    assert image.is_cuda and image.dtype == alpha.dtype == torch.float32
    assert all(tensor.grad.isfinite().all() and tensor.grad.any() for tensor in halves.values())


def test_the_cpu_rasteriser_can_stand_in_for_gsplat():
    gaussians, camera = random_scene(50, 0.2)
    assert cpu.render(gaussians.to("cuda"), camera)[0].is_cuda
    results = [picture_and_gradients(cpu.render, gaussians.to(device), camera) for device in ("cpu", "cuda")]
    torch.testing.assert_close(*results)
