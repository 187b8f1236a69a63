"""Between a clip's rotations, which are about the world's axes at rest, and pose bones', which are about their own."""

from dataclasses import dataclass

import bpy
import numpy as np
from mathutils import Matrix

from ..errors import AddonError
from ..formats import quaternions
from ..formats.clip import Skeleton

_JOINTS = "humandiff_joints"  # a custom property of the armature: the skeleton as the clip had it

Poses = tuple[np.ndarray, np.ndarray]  # a clip's rotations [T, J, 4] and root positions [T, 3]


def remember(rig: bpy.types.Object, skeleton: Skeleton) -> None:
    places = skeleton.rest_joints.ravel().tolist()
    rig.data[_JOINTS] = {"names": skeleton.names, "parents": skeleton.parents.tolist(), "places": places}


@dataclass(frozen=True, eq=False)
class Bones:
    """An armature's rest pose as it is now, in the clip's space."""

    names: list[str]
    parents: np.ndarray  # [J]
    joints: np.ndarray  # [J, 3], metres
    rests: np.ndarray  # [J, 4], from each bone's axes to the clip's
    placing: np.ndarray  # [4, 4], from the clip's space to the armature's, which differ after Apply Transform

    @classmethod
    def of(cls, rig: bpy.types.Object) -> "Bones":
        if _JOINTS not in rig.data:
            raise AddonError("The human is bound to another armature than its own. Give it its own back.")
        stored = rig.data[_JOINTS].to_dict()
        if missing := [name for name in stored["names"] if name not in rig.data.bones]:
            raise AddonError(f"The armature has no bone named {missing[0]} any more. Give the bone its name back.")
        bones = [rig.data.bones[name] for name in stored["names"]]
        placing = _fit_similarity(np.reshape(stored["places"], (-1, 3)), np.array([bone.head_local for bone in bones]))
        rests = [Matrix(placing).inverted() @ bone.matrix_local for bone in bones]
        joints, quats = np.array([m.translation for m in rests]), np.array([m.to_quaternion() for m in rests])
        return cls(stored["names"], np.array(stored["parents"]), joints, quats, placing)

    @property
    def channels(self) -> list[tuple[str, str, int]]:
        """The bone, data path and width of everything that a take animates."""
        fields = [(self.names[0], "location", 3), *((name, "rotation_quaternion", 4) for name in self.names)]
        return [(name, f'pose.bones["{bpy.utils.escape_identifier(name)}"].{key}', size) for name, key, size in fields]

    def to_values(self, poses: Poses) -> np.ndarray:  # [T, 3 + 4 J], in the order of `channels`
        rotations, roots = poses
        to_bones = quaternions.invert(self.rests)
        turns = quaternions.multiply(quaternions.multiply(to_bones, quaternions.normalize(rotations)), self.rests)
        travel = self._scale * quaternions.rotate(to_bones[0], roots - self.joints[0])
        return np.concatenate([travel, quaternions.make_continuous(turns).reshape(len(turns), -1)], axis=1)

    def from_values(self, values: np.ndarray) -> Poses:
        turns = quaternions.normalize(values[:, 3:].reshape(len(values), -1, 4))
        rotations = quaternions.multiply(quaternions.multiply(self.rests, turns), quaternions.invert(self.rests))
        roots = self.joints[0] + quaternions.rotate(self.rests[0], values[:, :3] / self._scale)
        return quaternions.make_continuous(rotations), roots

    def evaluate(self, rig: bpy.types.Object, frames: np.ndarray) -> Poses:
        """What the user sees at these frames, with the NLA and constraints."""
        scene = bpy.data.scenes.new("HumanDiff")  # where a frame change costs nothing but the armature
        to_clip, quats, roots = Matrix(self.placing).inverted(), [], []
        try:
            scene.collection.objects.link(rig)
            for frame in frames.tolist():
                scene.frame_set(int(frame // 1), subframe=frame % 1)
                posed = rig.evaluated_get(scene.view_layers[0].depsgraph).pose.bones
                matrices = [to_clip @ posed[name].matrix for name in self.names]
                quats.append([matrix.to_quaternion()[:] for matrix in matrices])
                roots.append(matrices[0].translation[:])
        finally:
            bpy.data.scenes.remove(scene)
        world = quaternions.multiply(np.array(quats), quaternions.invert(self.rests))
        local = quaternions.multiply(quaternions.invert(world[:, self.parents[1:]]), world[:, 1:])
        return np.concatenate([world[:, :1], local], axis=1), np.array(roots)

    @property
    def _scale(self) -> float:
        return float(np.linalg.norm(self.placing[:3, 0]))


def _fit_similarity(points: np.ndarray, targets: np.ndarray) -> np.ndarray:  # [J, 3] twice -> [4, 4]
    """The turn, uniform scale and move that bring the points nearest to the targets."""
    offsets, target_offsets = points - points.mean(axis=0), targets - targets.mean(axis=0)
    left, strengths, right = np.linalg.svd(target_offsets.T @ offsets)
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    matrix = np.eye(4)
    if np.abs(points - targets).max() > 1e-5:
        matrix[:3, :3] = (left * signs) @ right * (strengths @ signs) / np.square(offsets).sum()
        matrix[:3, 3] = targets.mean(axis=0) - matrix[:3, :3] @ points.mean(axis=0)
    return matrix
