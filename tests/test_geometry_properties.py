"""What skinning, interpolation and structuring must do for any input."""

from dataclasses import replace

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from torch.nn.functional import normalize

from fuzzing import examples
from humandiff import Gaussians
from humandiff.rigged.resampling import resample
from humandiff.rotations import make_continuous
from humandiff.skeleton import PARENTS
from humandiff.skinning import Motion, Rig, Skinning
from humandiff.stored_frames import StoredFrames
from humandiff.unet4d.cube import COLORS, MEANS, OPACITY, QUATS, SCALES
from humandiff_training.unet4d.structuring import Structure, structure

JOINTS = len(PARENTS)
noises = st.integers(0, 2**31).map(lambda seed: torch.Generator().manual_seed(seed))
# Half turns and none are where conversions change branch.
square_quats = st.tuples(*[st.sampled_from([0.0, 1.0, -1.0, 0.3])] * 4).filter(any)


def quats(noise, *shape):
    return normalize(torch.randn(*shape, 4, generator=noise), dim=-1)


def gaussians(noise, count):
    means, scales, colors = torch.rand(3, count, 3, generator=noise)
    opacities = 0.1 + 0.9 * torch.rand(count, generator=noise)
    return Gaussians(means, quats(noise, count), 0.001 + 0.02 * scales, opacities, colors)


def rig(noise, count):
    return Rig.from_dense(torch.rand(JOINTS, 3, generator=noise), torch.rand(count, JOINTS, generator=noise) ** 20)


def matrices(quats):
    return torch.from_numpy(Rotation.from_quat(quats.numpy(), scalar_first=True).as_matrix()).float()


def covariances(quats, scales):
    axes = matrices(quats) * scales[:, None]
    return axes @ axes.mT


def assert_near(actual, expected, tolerance=1e-4):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


@examples(25)
@given(noises, square_quats, square_quats, st.integers(1, 20))
def test_turning_the_root_alone_moves_any_skin_rigidly(noise, turn, own, count):
    rest, skin, place = gaussians(noise, count), rig(noise, count), torch.randn(1, 3, generator=noise)
    rest.quats[0], rotations = normalize(torch.tensor(own), dim=0), torch.tensor([1.0, 0, 0, 0]).repeat(1, JOINTS, 1)
    rotations[0, 0] = normalize(torch.tensor(turn), dim=0)
    posed, matrix = Skinning(skin, Motion(rotations, place)).deform(rest, 0), matrices(rotations[0, 0])
    assert_near(posed.means, (rest.means - skin.rest_joints[0]) @ matrix.T + place)
    assert_near(matrices(posed.quats), matrix @ matrices(rest.quats))
    assert torch.equal(posed.scales, rest.scales)


@examples(25)
@given(noises, st.integers(1, 20))
def test_any_pose_keeps_bones_and_ignores_the_signs_of_its_quaternions(noise, count):
    rest, skin, rotations = gaussians(noise, count), rig(noise, count), quats(noise, 1, JOINTS)
    signs = torch.randn(1, JOINTS, 1, generator=noise).sign()
    one, other = (Skinning(skin, Motion(each, torch.zeros(1, 3))) for each in (rotations, rotations * signs))
    lengths = [(at[1:] - at[list(PARENTS[1:])]).norm(dim=-1) for at in (one.joint_positions[0], skin.rest_joints)]
    assert_near(*lengths)
    assert_near(one.deform(rest, 0).means, other.deform(rest, 0).means)
    assert_near(one.deform(rest, 0).quats.norm(dim=-1), torch.ones(count))


@examples(25)
@given(noises, st.integers(1, 6), st.integers(1, 9))
def test_interpolation_keeps_its_frames_and_goes_the_short_way_between_them(noise, frames, steps):
    means, scales = torch.rand(2, frames, 4, 3, generator=noise)
    stored = StoredFrames(means, quats(noise, frames, 4), scales)
    between = stored.interpolated(steps)
    assert len(between) == (frames - 1) * steps + 1
    assert_near(between.quats.norm(dim=-1), torch.ones(len(between), 4))
    for index in range(len(between)):
        before, after, share = index // steps, min(index // steps + 1, frames - 1), index % steps / steps
        assert_near(between.means[index], means[before].lerp(means[after], share))
        apart = (stored.quats[before] * stored.quats[after]).sum(-1).abs() if share else 1
        assert ((between.quats[index] * stored.quats[before]).sum(-1).abs() > apart - 1e-4).all()


@examples(25)
@given(noises, st.integers(1, 9), st.floats(0.1, 4), st.floats(-2, 2))
def test_resampling_keeps_an_even_pace_at_any_rate(noise, frames, stride, speed):
    count, rotations = int((frames - 1) / stride) + 1, make_continuous(quats(noise, frames, JOINTS))
    moved = resample(Motion(rotations, speed * torch.arange(frames)[:, None] * torch.ones(3)), stride, count)
    assert_near(moved.root_positions[:, 0], speed * stride * torch.arange(count))
    assert_near(moved.rotations[0], rotations[0])
    assert_near(moved.rotations.norm(dim=-1), torch.ones(count, JOINTS))


@examples(25)
@given(noises, st.integers(2, 4), st.integers(1, 3), st.floats(0.1, 10), st.floats(-5, 5))
def test_structuring_loses_no_gaussian_and_binds_each_to_one_voxel(noise, side, count, size, shift):
    first = gaussians(noise, side**3)
    moved = (gaussians(noise, side**3) for _ in range(count))
    frames = [replace(first, means=size * each.means + shift, quats=each.quats) for each in moved]
    cube, metres = structure(frames, Structure(side=side, frames=count))
    order = torch.cdist(cube[0, :, COLORS].double(), first.colors.double()).argmin(1)
    assert sorted(order.tolist()) == list(range(side**3)) and np.isclose(cube[..., MEANS].abs().max(), 0.5, atol=1e-4)
    centre = torch.stack([frame.means for frame in frames]).mean((0, 1))
    for voxels, frame in zip(cube, frames, strict=True):
        assert_near(voxels[:, MEANS] * metres + centre, frame.means[order], 1e-3)
        assert_near(voxels[:, OPACITY], frame.opacities[order])
        shapes = covariances(voxels[:, QUATS], voxels[:, SCALES] * metres)
        assert_near(shapes, covariances(frame.quats, frame.scales)[order], 1e-7)
