"""Making a garment's samples ready to take a dye."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from humandiff.figure import DYES
from humandiff_training.wardrobe.anatomy import ARM_JOINTS, anatomy
from humandiff_training.wardrobe.body import reference_body
from humandiff_training.wardrobe.catalog import Asset
from humandiff_training.wardrobe.clustering import mean_operator
from humandiff_training.wardrobe.dyeing import bleach
from humandiff_training.wardrobe.meshes import Mesh
from humandiff_training.wardrobe.patterns import draw_pattern
from humandiff_training.wardrobe.samples import Samples

_MOST_PANELS = 8
_DYE_OF_SLOT = {"full": "top", "facial_hair": "hair", "accessory": "hat"}


def prepare_cloth(samples: Samples, asset: Asset, mesh: Mesh, even: np.ndarray) -> None:
    """Choose each sample's dye, bleach it and draw the garment's pattern. `even` is as for `bleach`."""
    samples.dye[:] = DYES.index(_DYE_OF_SLOT.get(asset.slot, asset.slot))
    if asset.slot == "accessory":
        samples.dye_strength[:] = 0
        return
    if asset.is_two_garments:
        samples.dye[_component_heights(mesh)[samples.faces] < anatomy().waist] = DYES.index("bottom")
    arm_weights = (mesh.binding @ reference_body().weights)[:, ARM_JOINTS].sum(1)
    albedo = samples.albedo.astype(float)
    for dye in np.unique(samples.dye[even]):
        chosen = samples.dye == dye
        garment = samples[chosen]
        if asset.sew and len(tones := np.unique(garment.albedo[:, 0])) <= _MOST_PANELS:
            garment.panel = np.searchsorted(tones, garment.albedo[:, 0])
        bleach(garment, asset.has_accents, even[chosen])
        if item := asset.items().get(DYES[dye]):
            draw_pattern(garment, item, (garment.barycentrics * arm_weights[mesh.faces[garment.faces]]).sum(1) > 0.5)
        albedo[chosen], samples.dye_strength[chosen] = garment.albedo, garment.dye_strength
        samples.panel[chosen] = garment.panel
    samples.albedo = albedo


def _component_heights(mesh: Mesh) -> np.ndarray:
    """For each face, the mean height of the connected piece of mesh that it is in."""
    edges = (mesh.faces.ravel(), np.roll(mesh.faces, 1, 1).ravel())
    count, labels = connected_components(coo_array((np.ones(len(edges[0])), edges), shape=(len(mesh.offsets),) * 2))
    return (mean_operator(labels, count) @ mesh.vertices()[:, 2])[labels[mesh.faces[:, 0]]]
