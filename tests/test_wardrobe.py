import random
from collections import Counter

import numpy as np
import pytest

from conftest import SHARED
from humandiff.figure import DYES
from humandiff.skeleton import JOINT
from humandiff_training.wardrobe.additions import additions
from humandiff_training.wardrobe.anatomy import anatomy
from humandiff_training.wardrobe.body import SKIN_VERTICES, shape_bodies
from humandiff_training.wardrobe.catalog import read_catalog
from humandiff_training.wardrobe.meshes import skin_mesh
from humandiff_training.wardrobe.people import draw_person
from humandiff_training.wardrobe.tailor import tailor
from humandiff_training.wardrobe.weights import hair_weights

needs_wardrobe = pytest.mark.skipif(not (SHARED / "wardrobe").is_dir(), reason="needs the full wardrobe in ../shared")


@pytest.fixture(scope="module")
def made(example):
    return {asset.description: asset for asset in additions(read_catalog(example / "wardrobe"))}


def tailored(part, asset):
    return tailor(part, [asset], skin_mesh(np.ones((1, 1, 4)))).piece


def test_additions_are_named_by_their_kind_and_need_their_bases(made):
    kinds = {item.kind for asset in made.values() for item in asset.items().values()}
    assert kinds == {"t-shirt", "skirt", "dress", "boots", "beanie", "cap", "shaved"}  # nothing has long sleeves


def test_hems_and_boots_have_their_lengths(made):
    body, z = anatomy(), {name: asset.mesh().vertices()[:, 2] for name, asset in made.items()}
    assert body.ankle < z["long skirt"].min() < body.knee - 0.25
    assert z["ankle boots"].max() < body.ankle + 0.15 < body.knee - 0.1 < z["knee-high boots"].max() < body.knee
    mini = made["short-sleeved checked mini dress"].mesh()
    assert body.knee + 0.1 < mini.vertices()[mini.faces, 2].min() < body.crotch - 0.1


def test_a_cap_has_a_peak_and_no_hat_hides_the_eyes(made):
    cap, beanie = (
        tailored("hat", made[name]).reference_means - anatomy().left_eye for name in ("baseball cap", "beanie")
    )
    assert cap[:, 1].min() < -0.08 < beanie[:, 1].min()
    for hat in (cap, beanie):
        assert hat[hat[:, 1] < 0.02, 2].min() > 0.02 and hat[:, 2].max() > 0.1


def test_stripes_are_bands_of_pure_colour(made):
    piece = tailored("upper", made["short-sleeved striped T-shirt"])
    x, y, z = piece.reference_means.T
    chest = (piece.dye == DYES.index("top")) & ~piece.on_skin & (abs(x) < 0.1) & (y < 0) & (z > 1) & (z < 1.32)
    strengths = piece.dye_strength[chest][np.argsort(z[chest])]
    np.testing.assert_allclose(strengths, strengths.round(), atol=1e-4)
    assert 7 <= np.abs(np.diff(strengths.round())).sum() <= 9  # four stripes in 32 cm


def test_long_hair_moves_with_the_back_and_its_roots_with_the_head():
    roots, ends = hair_weights(np.array([[0, 0.05, 1.65], [0, 0.1, 1.05]]), hangs=True)
    assert roots[JOINT["Head"]] == 1 and ends[[JOINT["LowerBack"], JOINT["Spine"]]].sum() > 0.7


def test_a_heavy_build_goes_beyond_the_body_model():
    bodies = shape_bodies([{"age": 0.8, "muscle": 0.3, "weight": weight} for weight in (0.5, 1.0, 1.3)])[0]
    skin = bodies[:, :SKIN_VERTICES]
    belly = (abs(skin[0, :, 2] / skin[0, :, 2].max() - 0.6) < 0.02) & (abs(skin[0, :, 0]) < 0.05)
    average, plump, heavy = np.ptp(skin[:, belly, 1], axis=1)
    assert heavy - plump > 0.5 * (plump - average) > 0.005


@needs_wardrobe
def test_a_hoodie_has_a_hood_on_its_back():
    hoodie = next(asset for asset in additions(read_catalog(SHARED / "wardrobe")) if asset.description == "hoodie")
    backs = []
    for asset in (hoodie, hoodie.bases[0]):
        points = asset.mesh().vertices()
        backs.append(points[points[:, 2] > anatomy().neck - 0.12, 1].max())
    assert backs[0] > backs[1] + 0.03


@needs_wardrobe
def test_people_wear_every_kind_and_every_group_has_every_skin_tone():
    assets = read_catalog(SHARED / "wardrobe")
    assets += additions(assets)
    looks = [draw_person(assets, random.Random(index)).look for index in range(1500)]
    counts = Counter(item.kind for look in looks for item in look.items.values())
    assert min(counts[item.kind] for asset in assets for item in asset.items().values()) >= 10
    assert len({(look.sex, look.age, look.skin) for look in looks}) == 2 * 3 * len({look.skin for look in looks})
    suits = [look.items["bottom"].kind for look in looks if look.items["top"].kind == "suit jacket"]
    assert suits.count("trousers") > 0.75 * len(suits)
