"""A generated human: canonical Gaussians and the deformation that animates them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np
import torch
from torch import Tensor

from humandiff import clip_file, skeleton
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path
from humandiff.gaussians import Gaussians
from humandiff.skinning import Motion, Rig, Skinning
from humandiff.stored_frames import StoredFrames


@dataclass(frozen=True, eq=False)
class Clip:
    canonical: Gaussians
    deformation: Skinning | StoredFrames
    fps: float = 30.0
    prompt: str = ""
    seeds: dict[str, int] = field(default_factory=dict)  # by what they seeded: "look", "motion"
    model: str = ""
    joins: tuple[int, ...] = ()  # the frames at which one action of a sequence passes into the next

    def __len__(self) -> int:
        return len(self.deformation)

    @property
    def joint_names(self) -> tuple[str, ...] | None:
        return skeleton.JOINT_NAMES if isinstance(self.deformation, Skinning) else None

    @property
    def joint_positions(self) -> Tensor | None:  # [T, 31, 3], metres
        return self.deformation.joint_positions if isinstance(self.deformation, Skinning) else None

    @property
    def skinning(self) -> Skinning:
        """For work that cannot do without a rig."""
        if not isinstance(self.deformation, Skinning):
            raise HumanDiffError("The clip holds stored frames and no skeleton. Use a clip from a rigged model.")
        return self.deformation

    def frame(self, index: int) -> Gaussians:
        if not -len(self) <= index < len(self):
            raise HumanDiffError(f"The clip has no frame {index}. Choose one from 0 to {len(self) - 1}.")
        return self.deformation.deform(self.canonical, index)

    def save(self, path: str | Path) -> None:
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            self.write(file)

    def write(self, file: IO[bytes]) -> None:
        header: clip_file.Header = {"fps": self.fps, "prompt": self.prompt, "seeds": self.seeds, "model": self.model}
        header["joins"] = self.joins
        tensors = self.canonical.tensors()
        if isinstance(frames := self.deformation, StoredFrames):
            header |= {"deformation": "frames"}
            tensors |= {"frame_means": frames.means, "frame_quats": frames.quats, "frame_scales": frames.scales}
        else:
            rig, motion = self.skinning.rig, self.skinning.motion
            header |= {"deformation": "skinning", "joint_names": self.joint_names}
            tensors |= {
                "parents": torch.tensor(skeleton.PARENTS, dtype=torch.int16),
                "rest_joints": rig.rest_joints,
                "skin_joints": rig.skin_joints.to(torch.uint8),
                "skin_weights": rig.skin_weights,
                "rotations": motion.rotations,
                "root_positions": motion.root_positions,
            }
            if self.skinning.offsets is not None:
                tensors["offsets"] = self.skinning.offsets.half()
        clip_file.write(file, header, {name: tensor.numpy(force=True) for name, tensor in tensors.items()})

    @classmethod
    def load(cls, path: str | Path) -> "Clip":
        header, arrays = clip_file.read(path)
        t = {name: torch.from_numpy(array.astype(np.float32)) for name, array in arrays.items()}
        canonical = Gaussians(t["means"], t["quats"], t["scales"], t["opacities"], t["colors"])
        deformation: Skinning | StoredFrames
        if header["deformation"] == "frames":
            deformation = StoredFrames(t["frame_means"], t["frame_quats"], t["frame_scales"])
        elif tuple(header["joint_names"]) == skeleton.JOINT_NAMES:
            rig = Rig(t["rest_joints"], t["skin_joints"].long(), t["skin_weights"])
            deformation = Skinning(rig, Motion(t["rotations"], t["root_positions"]), t.get("offsets"))
        else:
            raise HumanDiffError(f"{path} has an unknown skeleton. Restore it from a copy, or generate it again.")
        fields = {name: header[name] for name in ("fps", "prompt", "seeds", "model")}
        return cls(canonical, deformation, **fields, joins=tuple(header.get("joins", ())))
