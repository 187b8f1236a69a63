import math

import pytest
import torch

from humandiff import Camera, HumanDiffError
from humandiff.camera import orbit_camera


def pixel(camera, point):
    u, v, depth = (camera.K @ (camera.viewmat @ torch.tensor([*point, 1.0]))[:3]).tolist()
    return u / depth, v / depth, depth


@pytest.mark.parametrize(("azimuth", "eye"), [(0, (0, -3, 1)), (90, (3, 0, 1)), (180, (0, 3, 1))])
def test_azimuth_goes_from_the_front_to_the_figures_left(azimuth, eye):
    camera = orbit_camera((0, 0, 1), 3, azimuth, 64, 64)
    assert camera.viewmat.inverse()[:3, 3].tolist() == pytest.approx(eye, abs=1e-5)


def test_the_front_view_is_upright_and_not_mirrored():
    camera = orbit_camera((0, 0, 1), 2, 0, 200, 100, fov_degrees=90)
    assert pixel(camera, (0, 0, 3)) == pytest.approx((100, 0, 2), abs=1e-4)
    assert pixel(camera, (1, 0, 1)) == pytest.approx((125, 50, 2), abs=1e-4)


def test_a_raised_camera_looks_down_at_its_target():
    camera = orbit_camera(torch.tensor([1.0, 2, 3]), 4, 50, 200, 100, elevation_degrees=30)
    assert pixel(camera, (1, 2, 3)) == pytest.approx((100, 50, 4), abs=1e-4)
    assert camera.viewmat.inverse()[2, 3] == pytest.approx(5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"viewmat": torch.eye(3)}, "viewmat"),
        ({"K": torch.eye(3) * math.nan}, "K"),
        ({"K": -torch.eye(3)}, "focal"),
        ({"width": 0}, "pixels"),
        ({"height": 10.5}, "pixels"),
        ({"height": 10**6}, "pixels"),
    ],
)
def test_unusable_cameras_are_refused(change, cause):
    with pytest.raises(HumanDiffError, match=cause):
        Camera(**{"viewmat": torch.eye(4), "K": torch.eye(3), "width": 8, "height": 8} | change)
