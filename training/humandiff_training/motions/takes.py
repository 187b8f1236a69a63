"""The captioned motions that the denoiser learns from, and their files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import roma
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, make_folder
from humandiff.rigged.footlock import bend_toes, detect_contacts, lock_feet, sole_points
from humandiff.rigged.motion_features import MOVING_JOINTS, YAW_RATE, accumulate, decode, encode
from humandiff.rigged.poses import FPS, Poses, leg_length
from humandiff.rotations import make_continuous
from humandiff.skeleton import JOINT, JOINT_NAMES
from humandiff.skinning import Motion
from humandiff_training.motions.actions import Action, describe, swap_sides
from humandiff_training.motions.extension import repeat, settle, trim
from humandiff_training.motions.recipes import Recipe
from humandiff_training.motions.stance import relax, steady
from humandiff_training.motions.variations import retimed, steered, with_gesture, with_phone

SHORTEST_TAKE = 320  # frames: two and a half training windows, and over ten seconds
PHONE = "phone"  # an action that no one was captured doing
_ON_PHONE = "A person talks on a phone held to the ear in the right hand."
_PLAIN_WALK = r"person walks forward( slowly)?\.$"
_USUAL_WALK = (1.1, 1.6)  # leg lengths a second
_VERSION = 1
_LABELS = ("file", "action", "description", "split")
_STEPS_PER_UNIT = 2048  # stored precision: half a milliradian, and half a millimetre


def _other_side(name: str) -> int:
    for one, other in (("Left", "Right"), ("Right", "Left"), ("L", "R"), ("R", "L")):
        if name.startswith(one) and other + name[len(one) :] in JOINT:
            return JOINT[other + name[len(one) :]]
    return JOINT[name]


OTHER_SIDE = [_other_side(name) for name in JOINT_NAMES]


def mirror(motion: Motion) -> Motion:
    rotations = motion.rotations[:, OTHER_SIDE] * torch.tensor([1.0, 1.0, -1.0, -1.0])
    return Motion(rotations, motion.root_positions * torch.tensor([-1.0, 1.0, 1.0]))


def _line_of_travel(poses: Poses) -> Tensor | None:  # [T], radians
    """A heading that keeps a figure on its line however long it walks. None if the span follows no line."""
    path = poses.root_positions[:, :2]
    net = path[-1] - path[0]
    if net.norm() < max(0.9 * float(path.diff(dim=0).norm(dim=-1).sum()), 0.5):
        return None
    return torch.atan2(net[0], -net[1]).expand(len(path))


@dataclass(frozen=True, eq=False)
class Take:
    file: str
    action: str
    description: str
    split: str  # "train", "validation" or "test"
    captured: Motion  # the span as it was recorded, on the reference skeleton
    rest_joints: Tensor  # [J, 3], metres
    # The rest make it a variation of `captured`.
    recipe: Recipe | None = None
    gesture: "Take | None" = None  # its upper body is laid over this take's
    is_mirrored: bool = False

    @property
    def pace(self) -> float:
        return self.recipe.pace if self.recipe else 1.0

    @cached_property
    def speed(self) -> str:
        """What a caption should call it: "slow", "fast" or "". Plain walks differ twofold, so theirs is measured."""
        if self.gesture or self.steering or not re.search(_PLAIN_WALK, self.description):
            return "" if self.pace == 1 else "slow" if self.pace < 1 else "fast"
        steps = self.captured.root_positions[:, :2].diff(dim=0).norm(dim=-1)
        speed = self.pace * float(steps.mean()) * FPS / leg_length(self.rest_joints)
        return "slow" if speed < _USUAL_WALK[0] else "fast" if speed > _USUAL_WALK[1] else ""

    @property
    def steering(self) -> str:
        """The side that it curves to, "left" or "right", where that was added."""
        return ("right" if self.is_mirrored else "left") if self.recipe and self.recipe.radius else ""

    @cached_property
    def kind(self) -> Action:
        return describe(self.action, self.description)

    @property
    def family(self) -> str:
        return self.kind.family

    @cached_property
    def features(self) -> Tensor:  # [T, FEATURES]
        """The span made to last `SHORTEST_TAKE` frames or more, varied, and with its feet locked."""
        features, rest_joints = self._extended(), self.rest_joints
        if self.pace != 1:
            features = retimed(features, self.pace)
        if self.recipe and self.recipe.radius:
            features = steered(features, self.recipe.radius * (-1 if self.is_mirrored else 1), rest_joints)
        if self.action == PHONE:
            features = with_phone(features, rest_joints, "Left" if self.is_mirrored else "Right")
        if self.gesture:
            features = with_gesture(features, self.gesture.features, rest_joints)
        poses, contacts = decode(features, rest_joints)
        heading = accumulate(features[:, YAW_RATE])[:, 0]
        return encode(lock_feet(poses, contacts, rest_joints), contacts, rest_joints, heading)

    def _extended(self) -> Tensor:  # [T, FEATURES]
        kind, rest_joints, poses = self.kind, self.rest_joints, Poses.from_motion(self.captured)
        if self.action == PHONE:
            kind = Action(PHONE, steady=True, still=True)
        heading = _line_of_travel(poses) if kind.straight else None
        features = encode(poses, detect_contacts(sole_points(poses, rest_joints)), rest_joints, heading)
        if kind.steady:
            features = steady(features, rest_joints)
        if not (kind.ends or kind.still):
            features = trim(features)
        frames = SHORTEST_TAKE if self.pace == 1 else int(SHORTEST_TAKE * self.pace) + 5
        if len(features) < frames:
            features = settle(features, frames) if kind.ends else repeat(features, frames, kind.still)
        return relax(features, len(self.captured) - 4, rest_joints) if kind.relaxes else features

    @cached_property
    def motion(self) -> Motion:
        """`features` as poses, starting at the origin and facing −Y."""
        return bend_toes(decode(self.features, self.rest_joints)[0], self.rest_joints).to_motion()

    def mirrored(self) -> "Take":
        return replace(
            self,
            description=swap_sides(self.description),
            captured=mirror(self.captured),
            gesture=self.gesture and self.gesture.mirrored(),
            is_mirrored=not self.is_mirrored,
        )


def _variation(recipe: Recipe, captured: Sequence[Take]) -> Take:
    def on_phone(take: Take) -> Take:
        return replace(take, action=PHONE, description=_ON_PHONE) if recipe.phone else take

    if recipe.gesture is None:
        return replace(on_phone(captured[recipe.source]), recipe=recipe)
    return replace(captured[recipe.source], recipe=recipe, gesture=on_phone(captured[recipe.gesture]))


class Takes:
    """Take 2i is span i of captions.csv, and take 2i + 1 is its mirror image. The variations follow, likewise."""

    def __init__(self, originals: Sequence[Take], recipes: Sequence[Recipe] = ()) -> None:
        self.rest_joints = originals[0].rest_joints
        self._originals, self._recipes = originals, recipes
        variations = [_variation(recipe, originals) for recipe in recipes]
        self._takes = [each for take in (*originals, *variations) for each in (take, take.mirrored())]

    def __len__(self) -> int:
        return len(self._takes)

    def __getitem__(self, index: int) -> Take:
        return self._takes[index]

    def __iter__(self) -> Iterator[Take]:
        return iter(self._takes)

    def weights(self, split: str | None = None) -> list[float]:
        """How often to draw each take, summing to 1. An action's share does not depend on how many takes it has.

        With a `split`, the other splits' takes have weight 0.
        """
        return self._shares([(take.recipe or take.kind).weight * (split in (None, take.split)) for take in self])

    def unprompted_weights(self, split: str | None = None) -> list[float]:
        """The same for captions that name no action: the calm takes alone, or all where none is calm."""
        calm = [take.kind.unprompted * (split in (None, take.split) and not take.recipe) for take in self]
        return self._shares(calm) if any(calm) else self.weights(split)

    def _shares(self, action_weights: list[float]) -> list[float]:
        # A longer span has more to teach, though not in proportion.
        sizes = [len(take.captured) ** 0.5 * take.kind.share for take in self]
        groups = [take.recipe.group if take.recipe else take.action for take in self]
        totals: dict[str, float] = defaultdict(float)
        for group, size, weight in zip(groups, sizes, action_weights, strict=True):
            totals[group] += size * (weight > 0)
        shares = [w and w * size / totals[group] for group, size, w in zip(groups, sizes, action_weights, strict=True)]
        total = sum(shares) or 1.0
        return [share / total for share in shares]

    def save(self, folder: Path) -> None:
        originals, recipes = self._originals, [asdict(recipe) for recipe in self._recipes]
        quats = torch.cat([take.captured.rotations[:, MOVING_JOINTS] for take in originals])
        roots = torch.cat([take.captured.root_positions for take in originals])
        tensors = {
            "rotation_steps": _pack(roma.unitquat_to_rotvec(quats.roll(-1, -1))).short(),
            "root_steps": _pack(roots),
            "rest_joints": self.rest_joints.contiguous(),
        }
        rows = [{"frames": len(take.captured)} | {key: getattr(take, key) for key in _LABELS} for take in originals]
        make_folder(folder)
        with atomic_path(folder / "takes.safetensors") as path:
            path.write_bytes(save(tensors))
        with atomic_path(folder / "takes.json") as path:
            path.write_text(json.dumps({"version": _VERSION, "takes": rows, "variations": recipes}, indent=1))

    @classmethod
    def load(cls, folder: Path) -> "Takes":
        try:
            index = json.loads((folder / "takes.json").read_text())
            if index["version"] != _VERSION:
                raise ValueError(f"version {index['version']} is not {_VERSION}")
            tensors = load_file(folder / "takes.safetensors")
            roots, lengths = _unpack(tensors["root_steps"]), [row["frames"] for row in index["takes"]]
            quats = torch.tensor([1.0, 0.0, 0.0, 0.0]).repeat(len(roots), len(JOINT_NAMES), 1)
            quats[:, MOVING_JOINTS] = roma.rotvec_to_unitquat(_unpack(tensors["rotation_steps"])).roll(1, -1)
            motions = map(Motion, map(make_continuous, quats.split(lengths)), roots.split(lengths))
            return cls(
                [
                    Take(**{key: row[key] for key in _LABELS}, captured=motion, rest_joints=tensors["rest_joints"])
                    for row, motion in zip(index["takes"], motions, strict=True)
                ],
                [Recipe(**row) for row in index["variations"]],
            )
        except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
            raise HumanDiffError(f"Cannot read the motions in {folder} ({error}). Build the data set again.") from error


def _pack(values: Tensor) -> Tensor:  # [T, ...] -> [..., T], int32
    """Each channel's changes from frame to frame are small numbers, which compress well."""
    levels = (values * _STEPS_PER_UNIT).round().int().movedim(0, -1)
    return levels.diff(prepend=torch.zeros_like(levels[..., :1])).contiguous()


def _unpack(changes: Tensor) -> Tensor:
    return (changes.cumsum(-1) / _STEPS_PER_UNIT).movedim(-1, 0).contiguous()
