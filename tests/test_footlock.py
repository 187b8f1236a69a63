"""Motion features, and standing a decoded motion on the floor."""

import pytest
import torch

from example_takes import positions_of, take_of
from figures import rest_joints
from humandiff.rigged.footlock import detect_contacts, sole_points
from humandiff.rigged.motion_features import AXES, CONTACTS, HEIGHT, VELOCITY, YAW_RATE, decode, encode
from humandiff.rigged.placing import features_to_motion
from humandiff.rigged.poses import ANKLES, KNEES, TOES, Poses, rotate, yaw_matrices
from humandiff_training.evaluation.motion_measures import measure


def test_features_ignore_place_and_facing_and_lose_nothing_else():
    joints, poses = rest_joints(), Poses.from_motion(take_of("walk").captured)
    contacts = detect_contacts(sole_points(poses, joints))
    turn = yaw_matrices(torch.tensor(2.5))
    elsewhere = Poses(turn @ poses.rotations, rotate(turn, poses.root_positions) + torch.tensor([3.0, 1.0, 0.0]))
    decoded, decoded_contacts = decode(encode(elsewhere, contacts, joints), joints)
    expected = poses.positions(joints) - poses.root_positions[0] * torch.tensor([1, 1, 0])
    torch.testing.assert_close(decoded.positions(joints), expected, atol=1e-4, rtol=0)
    assert torch.equal(decoded_contacts, contacts)


@pytest.mark.parametrize(("scale", "height_error"), [(0.85, 0.06), (1.15, -0.06)])
def test_planted_feet_hold_on_any_body_despite_wrong_speed_height_and_noise(scale, height_error):
    joints, clean = rest_joints() * scale, take_of("walk").features
    features = clean.clone()
    features[:, VELOCITY] *= 1.6
    features[:, HEIGHT] += height_error
    features[:, AXES] += 0.004 * torch.randn(features[:, AXES].shape, generator=torch.Generator().manual_seed(0))
    planted = (features[:, CONTACTS] > 0.5)[:, 1::2]
    held = planted[1:] & planted[:-1]
    assert held.any(1).float().mean() > 0.9

    def slips(positions):
        return positions[:, TOES, :2].diff(dim=0).norm(dim=-1)[held]

    locked = positions_of(features_to_motion(features, joints), joints)
    assert slips(decode(features, joints)[0].positions(joints)).mean() > 0.01
    assert slips(locked).mean() < 0.001
    heights = locked[:, TOES, 2] - joints[TOES, 2]
    assert heights.min() > -0.002
    assert heights[planted].mean() < 0.004
    assert measure(locked).skating < 0.03
    knees = decode(clean, joints)[0].positions(joints)[:, KNEES]
    assert locked[:, KNEES].diff(n=2, dim=0).abs().max() < 1.5 * knees.diff(n=2, dim=0).abs().max()


def test_a_biased_yaw_rate_does_not_turn_a_standing_figure():
    features = take_of("idle").features.clone()
    features[:, YAW_RATE] += 0.003  # 55° over the take
    positions = positions_of(features_to_motion(features, rest_joints()))
    assert (positions[-1, ANKLES] - positions[0, ANKLES]).abs().max() < 0.005


def test_a_figure_in_the_air_stays_there_and_none_sinks():
    features = take_of("idle").features.clone()
    features[:, CONTACTS] = 0
    features[:, HEIGHT] += 0.5
    assert measure(positions_of(features_to_motion(features, rest_joints()))).lowest_joint > 0.4
    features[:, HEIGHT] -= 1.3
    assert measure(positions_of(features_to_motion(features, rest_joints()))).lowest_joint > 0
