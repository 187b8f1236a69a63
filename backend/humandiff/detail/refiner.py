"""A trained refinement, and its use on clips."""

from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

import torch

from humandiff.clip import Clip
from humandiff.detail.children import Children
from humandiff.detail.layout import Layout
from humandiff.detail.network import SplitSettings, Splitter
from humandiff.detail.parents import FAINTEST, Parents, describe
from humandiff.detail.seams import mend_seams
from humandiff.detail.tables import MOST_IN_A_BYTE
from humandiff.errors import HumanDiffError
from humandiff.figure import GAUSSIANS
from humandiff.gaussians import Gaussians
from humandiff.model_folder import open_model, write_model
from humandiff.skeleton import JOINT
from humandiff.skinning import Rig, Skinning

ARCHITECTURE = "detail"
HIGH_DETAIL = 4 * GAUSSIANS  # a clip with this many Gaussians has it already
BUNDLED = Path(__file__).parents[1] / "weights" / "detail"
_LEAST_LIKENESS = 0.8
_LEGS = torch.tensor([[JOINT[f"{side}UpLeg"], JOINT[f"{side}Leg"]] for side in ("Left", "Right")])
_SKIRT_DEPTH = 0.8  # of the parent's thickness


@dataclass(frozen=True, eq=False)
class Refiner:
    layout: Layout
    network: Splitter

    def knows(self, clip: Clip) -> bool:
        """Whether the clip's Gaussians are in the slots that the network learnt."""
        if not isinstance(clip.deformation, Skinning) or len(clip.canonical) != GAUSSIANS:
            return False
        is_visible = bool((clip.canonical.opacities > FAINTEST).any())
        return is_visible and self.layout.face_likeness(clip.canonical) > _LEAST_LIKENESS

    @torch.no_grad()
    def refine(self, clip: Clip) -> Clip:
        if len(clip.canonical) >= HIGH_DETAIL:
            return clip
        if not self.knows(clip):
            raise HumanDiffError(
                "High detail needs a person as the rigged model generated them, not one that was fitted, saved from "
                "Blender or made by another model. Use standard detail, or train `detail` for that model."
            )
        skinning = clip.skinning
        parents = describe(clip.canonical, skinning.rig, self.layout)
        children = self.network(parents)
        rig = Rig(skinning.rig.rest_joints, parents.skin_joints[children.parents], children.skin_weights)
        offsets = None if skinning.offsets is None else skinning.offsets[:, parents.slots[children.parents]]
        canonical = mend_seams(bridged(children, parents), children.parents, parents, self.layout)
        return replace(clip, canonical=canonical, deformation=Skinning(rig, skinning.motion, offsets))

    def save(self, folder: Path) -> None:
        settings = {"architecture": ARCHITECTURE, "network": asdict(self.network.settings)}
        write_model(folder, settings, {"layout": self.layout.tensors(), "network": self.network.tensors()})


def bridged(children: Children, parents: Parents) -> Gaussians:
    """A long stride shears a skirt, and skinning cannot stretch a Gaussian. So what both legs carry stays deep."""
    left, right = ((parents.skin_weights * torch.isin(parents.skin_joints, leg)).sum(1) for leg in _LEGS)
    depths = _SKIRT_DEPTH * parents.shapes[:, 3].exp() * (10 * left.minimum(right)).clamp_max(1)
    scales = children.gaussians.scales.clone()
    scales[:, 2].clamp_(min=depths[children.parents])
    return replace(children.gaussians, scales=scales)


def refine(clip: Clip, model: str | Path | None = None) -> Clip:
    """The same person and motion in high detail. `model` is the folder of the model that made them, unless bundled."""
    return load_refiner(None if model is None else Path(model)).refine(clip)


@lru_cache(maxsize=2)
def load_refiner(model: Path | None) -> Refiner:
    """The refinement that was trained into a rigged model's folder, or else the bundled one."""
    own = model and model / ARCHITECTURE
    with open_model(own if own and (own / "model.json").is_file() else BUNDLED, MOST_IN_A_BYTE) as (settings, weights):
        layout = Layout.from_tensors(weights["layout"])
        with torch.random.fork_rng([]):  # initialising must not disturb the caller's random numbers
            network = Splitter(layout, SplitSettings(**settings["network"]))
        network.load_tensors(weights["network"])
    return Refiner(layout, network.eval().requires_grad_(False))
