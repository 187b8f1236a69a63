import math
import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from gsplat.cuda._torch_impl import _fully_fused_projection, _quat_scale_to_covar_preci

import humandiff
from humandiff import Camera, Gaussians, render
from humandiff.rendering import cpu, projection
from slow_rasteriser import picture_and_gradients, random_scene, relative_error, render_slowly

SCENES = {
    "smaller than pixels": {"count": 200, "scale": 0.02},
    "deep enough to end pixels": {"count": 200, "scale": 0.5, "spread": 0.3},
    "around and behind the camera": {"count": 150, "scale": 0.6, "spread": 1.5},
}


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def select(gaussians, rows):
    return Gaussians(**{name: tensor[rows] for name, tensor in gaussians.tensors().items()})


def spheres(depths, opacities, colors):
    """Large spheres on the axis of a camera that has one pixel."""
    count = len(depths)
    means = torch.tensor([[0.0, 0, depth] for depth in depths])
    gaussians = Gaussians(means, torch.ones(count, 4), torch.ones(count, 3), torch.tensor(opacities), colors)
    return gaussians, Camera(torch.eye(4), torch.tensor([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]), 1, 1)


@pytest.mark.parametrize("scene", SCENES)
def test_picture_and_gradients_match_the_slow_twin(scene):
    gaussians, camera = random_scene(**SCENES[scene])
    fast, slow = (picture_and_gradients(renderer, gaussians, camera) for renderer in (render, render_slowly))
    for name in ("image", "alpha"):
        torch.testing.assert_close(fast[name], slow[name], atol=2e-5, rtol=0)
    for name in gaussians.tensors():
        assert relative_error(fast[name], slow[name]) < 1e-4, name


@pytest.mark.parametrize("scene", SCENES)
def test_projection_matches_gsplat(scene):
    gaussians, camera = random_scene(**SCENES[scene])
    covariances, _ = _quat_scale_to_covar_preci(gaussians.quats.double(), gaussians.scales.double(), True, False)
    view = camera.viewmat[None].double(), camera.K[None].double(), camera.width, camera.height
    radii, centres, depths, conics, _ = _fully_fused_projection(gaussians.means.double(), covariances, *view)
    splats = cpu.project(gaussians, camera)
    order = splats.order.tolist()
    values = torch.from_numpy(splats.values[order]).double()
    assert len(order) > 50 and (radii[0, order] > 0).all() and (depths[0, order].diff() >= 0).all()
    torch.testing.assert_close(values[:, [projection.U, projection.V]], centres[0, order], atol=0, rtol=1e-6)
    torch.testing.assert_close(values[:, projection.CONIC_UU : projection.OPACITY], conics[0, order], atol=0, rtol=1e-6)


def test_alpha_is_capped_and_a_pixel_ends_without_the_gaussian_that_would_fill_it():
    image, alpha = render(*spheres([3, 1, 2], [0.5, 1.0, 0.95], torch.eye(3)))
    assert image.flatten().tolist() == pytest.approx([0, 0.999, 0], abs=1e-6)
    assert alpha.item() == pytest.approx(0.999)


def test_a_capped_alpha_has_no_gradient():
    gradients = picture_and_gradients(render, *spheres([1, 2], [1.0, 0.5], torch.eye(3)[:2]))["opacities"]
    assert gradients[0] == 0 and gradients[1] != 0


def test_equal_depths_keep_their_order():
    image, _ = render(*spheres([1, 1, 1], [0.5, 0.5, 0.5], torch.eye(3)))
    assert image.flatten().tolist() == pytest.approx([0.5, 0.25, 0.125], abs=1e-5)


def test_nothing_in_view_gives_black_and_no_gradient():
    gaussians, camera = random_scene(20, 0.1)
    for nothing in (select(gaussians, []), replace(gaussians, means=gaussians.means + torch.tensor([0, 0, 100]))):
        assert not any(tensor.any() for tensor in picture_and_gradients(render, nothing, camera).values())


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("name", ["means", "quats", "scales", "opacities", "colors"])
def test_gaussians_that_are_not_finite_are_left_out(name, value):
    gaussians, camera = random_scene(50, 0.2)
    getattr(gaussians, name)[:10] = value
    assert torch.equal(render(gaussians, camera)[0], render(select(gaussians, slice(10, None)), camera)[0])


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_slices_of_one_tensor_of_any_precision_render_and_get_gradients(dtype):
    gaussians, camera = random_scene(50, 0.2)
    table = torch.column_stack(list(gaussians.tensors().values())).to(dtype).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        image, _ = render(Gaussians(table[:, :3], table[:, 3:7], table[:, 7:10], table[:, 10], table[:, 11:]), camera)
    image.sum().backward()
    assert relative_error(image, render(gaussians, camera)[0]) < 0.05
    assert table.grad.any(0).all()


def test_results_do_not_depend_on_the_number_of_threads(set_threads):
    results = []
    for threads in (1, 2, 7):
        set_threads(threads)
        results.append(picture_and_gradients(render, *random_scene(500, 0.2)))
    torch.testing.assert_close(results[1:], results[:-1], atol=0, rtol=0)


def small_picture(seed):
    torch.set_num_threads(2)
    return render(*random_scene(50, 0.2, seed=seed))[0].tolist()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"spawn", "fork"} & set(multiprocessing.get_all_start_methods())))
def test_threads_and_worker_processes_render_the_same(method, set_threads):
    expected = [small_picture(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(small_picture, range(4))) == expected
    with multiprocessing.get_context(method).Pool(1) as workers:
        assert workers.map_async(small_picture, range(4)).get(timeout=120) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="sets the user's cache folder through XDG_CACHE_HOME")
@pytest.mark.parametrize("user_cache", ["cache", "humandiff/errors.py/impossible"])
def test_an_unwritable_install_compiles_into_the_users_cache_if_there_is_one(tmp_path, user_cache):
    shutil.copytree(Path(humandiff.__file__).parent / "rendering", tmp_path / "humandiff/rendering")
    for source in Path(humandiff.__file__).parent.glob("*.py"):
        shutil.copy(source, tmp_path / "humandiff")
    shutil.rmtree(tmp_path / "humandiff/rendering/__pycache__", ignore_errors=True)
    (tmp_path / "humandiff/rendering/__pycache__").touch()  # unlike permissions, this stops root too
    script = (
        "import numpy as np; from humandiff.rendering.blending import sum_entries; sums = np.zeros((1, 1)); "
        "sum_entries(np.zeros(3, int), np.ones((3, 1)), sums); assert sums == 3"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / user_cache), "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert any(tmp_path.rglob("*sum_entries*.nbc")) == (user_cache == "cache")


def test_a_terminal_is_told_of_compiling_and_a_cached_kernel_is_not_compiled_again(tmp_path):
    script = (
        "import numpy as np; from humandiff.rendering import blending, kernels\n"
        "for fresh in (kernels.kernel(blending.sum_entries.py_func) for _ in range(2)):\n"
        "    fresh(np.zeros(3, int), np.ones((3, 1)), np.zeros((1, 1)))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "TTY_COMPATIBLE": "1"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, check=True, capture_output=True, text=True)
    assert result.stderr == "humandiff: Compiling the rasteriser for its first use: sum entries\n"
