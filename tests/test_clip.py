import json

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from humandiff import Clip, Gaussians, HumanDiffError
from humandiff.skeleton import PARENTS
from humandiff.skinning import Motion, Rig, Skinning


@pytest.fixture
def clip():
    random = torch.Generator().manual_seed(0)

    def rand(*shape):
        return torch.rand(*shape, generator=random)

    quats = torch.cat([torch.eye(4), rand(56, 4) - 0.5])
    gaussians = Gaussians(rand(60, 3), quats, 0.01 * rand(60, 3), rand(60), rand(60, 3))
    rig = Rig.from_dense(rand(31, 3), rand(60, 31) ** 40)
    turns = torch.nn.functional.normalize(torch.tensor([2.0, 0, 0, 0]) + rand(3, 31, 4) - 0.5, dim=-1)
    return Clip(gaussians, Skinning(rig, Motion(turns, rand(3, 3))), 24.0, 'café "\n<b>', {"look": 1}, "test")


def matrices(quats):
    return Rotation.from_quat(quats.numpy(), scalar_first=True).as_matrix()


def test_skinning_equals_its_slow_twin(clip):
    rig, motion = clip.skinning.rig, clip.skinning.motion
    rest, local = rig.rest_joints.numpy(), matrices(motion.rotations[2])
    rotations, positions = [local[0]], [motion.root_positions[2].numpy()]
    for joint, parent in list(enumerate(PARENTS))[1:]:
        rotations.append(rotations[parent] @ local[joint])
        positions.append(positions[parent] + rotations[parent] @ (rest[joint] - rest[parent]))
    np.testing.assert_allclose(clip.joint_positions[2], positions, atol=1e-5)

    posed = clip.frame(2)
    for index, (mean, axes) in enumerate(
        zip(clip.canonical.means.numpy(), matrices(clip.canonical.quats), strict=True)
    ):
        influences = list(zip(rig.skin_joints[index].tolist(), rig.skin_weights[index].tolist(), strict=True))
        expected = sum(weight * (rotations[j] @ (mean - rest[j]) + positions[j]) for j, weight in influences)
        x, y, _ = (sum(weight * rotations[j] for j, weight in influences) @ axes).T
        ours = matrices(posed.quats[index])
        np.testing.assert_allclose(posed.means[index], expected, atol=1e-5)
        np.testing.assert_allclose(ours[:, 0], x / np.linalg.norm(x), atol=1e-4)
        np.testing.assert_allclose(ours[:, 2], np.cross(x, y) / np.linalg.norm(np.cross(x, y)), atol=1e-4)


def test_a_saved_clip_comes_back_whole(clip, tmp_path):
    clip.save(tmp_path / "clip.npz")
    loaded = Clip.load(tmp_path / "clip.npz")
    assert (len(loaded), loaded.fps, loaded.prompt, loaded.seeds) == (3, 24, clip.prompt, clip.seeds)
    torch.testing.assert_close(loaded.frame(1).tensors(), clip.frame(1).tensors(), atol=0, rtol=0)
    assert [path.name for path in tmp_path.iterdir()] == ["clip.npz"]


def newer(arrays):
    header = json.loads(arrays["header"].tobytes()) | {"version": 99}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "version 99. Upgrade"),
        (lambda arrays: arrays.pop("colors"), "colors"),
        (lambda arrays: arrays.update(scales=arrays["scales"][1:]), "scales has the wrong shape"),
        (lambda arrays: arrays["means"].fill(np.nan), "means is not finite"),
        (lambda arrays: arrays["rotations"][1, 2].fill(0), "rotations is zero"),
        (lambda arrays: arrays["rest_joints"].fill(1), "the bone to LeftLeg"),
        (lambda arrays: arrays["skin_joints"].fill(31), "joint that does not exist"),
        (lambda arrays: arrays.update(means=np.array([{}], object)), "damaged"),
    ],
)
def test_a_damaged_clip_is_refused_with_its_cause(clip, tmp_path, damage, message):
    clip.save(tmp_path / "clip.npz")
    arrays = dict(np.load(tmp_path / "clip.npz"))
    damage(arrays)
    np.savez(tmp_path / "clip.npz", **arrays)
    with pytest.raises(HumanDiffError, match=message):
        Clip.load(tmp_path / "clip.npz")


def test_a_clip_cut_short_anywhere_is_refused(clip, tmp_path):
    clip.save(tmp_path / "clip.npz")
    contents = (tmp_path / "clip.npz").read_bytes()
    for length in range(0, len(contents), 997):
        (tmp_path / "clip.npz").write_bytes(contents[:length])
        with pytest.raises(HumanDiffError, match="damaged"):
            Clip.load(tmp_path / "clip.npz")


def test_a_failed_save_keeps_the_old_file(clip, tmp_path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "clip.npz").write_bytes(b"old")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(HumanDiffError, match="No space left"):
        clip.save(tmp_path / "clip.npz")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_the_offsets_of_cloth_are_saved(clip, tmp_path):
    offsets = torch.linspace(-0.1, 0.1, 540).view(3, 60, 3)
    fitted = Clip(clip.canonical, Skinning(clip.skinning.rig, clip.skinning.motion, offsets))
    fitted.save(tmp_path / "a.npz")
    assert torch.allclose(Clip.load(tmp_path / "a.npz").frame(2).means, fitted.frame(2).means, atol=1e-4)
    assert not torch.allclose(clip.frame(2).means, fitted.frame(2).means, atol=0.01)
