import shutil
from dataclasses import replace

import pytest
import roma
import torch
from PIL import Image

from conftest import SHARED
from humandiff import Clip, HumanDiffError
from humandiff.figure import DYES, GAUSSIANS
from humandiff.rotations import matrices_to_quats
from humandiff.skeleton import JOINT
from humandiff.skinning import Motion
from humandiff_training.build import build_dataset
from humandiff_training.captioning import draw_examples
from humandiff_training.cli import preview
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation.look_judge import LookJudge, attributes
from humandiff_training.evaluation.surface_measures import holes, sharpness, strays
from humandiff_training.transport import cube_grid
from humandiff_training.wardrobe.catalog import read_catalog
from humandiff_training.wardrobe.meshes import read_mesh


@pytest.fixture(scope="module")
def dataset(tiny_dataset):
    return Dataset(tiny_dataset)


def wearing(dataset, kind):
    return next(index for index, entry in enumerate(dataset.entries) if entry.look.items["bottom"].kind == kind)


def test_figures_are_whole_clothed_adults_on_the_floor(dataset):
    heights = []
    for index in range(0, len(dataset), 5):
        figure, _ = dataset.figure(index)
        visible, z = figure.opacities > 0.5, figure.means[:, 2]
        assert figure.means.shape == (GAUSSIANS, 3) and 0 <= z[visible].min() < 0.005
        torch.testing.assert_close(figure.weights.sum(1), torch.ones(GAUSSIANS))
        hips, chest = figure.rest_joints[[JOINT["Hips"], JOINT["LeftArm"]], 2]
        trunk = visible & (figure.means[:, 0].abs() < 0.12) & (z > hips - 0.12) & (z < chest - 0.08)
        assert trunk.sum() > 500 and not figure.dyes[trunk, DYES.index("skin")].any()
        assert figure.rest_joints[JOINT["LeftToeBase"], 2] < 0.025  # or no toe would count as on the floor
        heights.append(float(z.max()))
    assert 1.4 < min(heights) < 1.62 and 1.78 < max(heights) < 2.05


def test_the_cube_is_in_spatial_order_and_a_voxel_keeps_its_limb(dataset):
    skirt, trousers = (dataset.figure(wearing(dataset, kind))[0] for kind in ("skirt", "trousers"))
    grid = torch.from_numpy(cube_grid(24))
    for axis in range(3):
        assert torch.corrcoef(torch.stack([grid[:, axis], trousers.means[:, axis].double()]))[0, 1] > 0.6
    legs = dataset.parts["lower"]
    assert (skirt.means[legs, 0] * trousers.means[legs, 0] > -1e-3).all()
    assert torch.cat(list(dataset.parts.values())).sort().values.tolist() == list(range(GAUSSIANS))


def test_a_skirt_does_not_tear_in_a_long_stride(dataset):
    clip = dataset.clip(wearing(dataset, "skirt"))
    turns = torch.zeros(1, 31, 3)
    turns[0, JOINT["LeftUpLeg"], 0], turns[0, JOINT["RightUpLeg"], 0] = -0.45, 0.35
    stride = Motion(matrices_to_quats(roma.rotvec_to_rotmat(turns)), clip.skinning.rig.rest_joints[:1])
    striding = Clip(clip.canonical, replace(clip.skinning, motion=stride))
    assert holes(striding) < 0.01 and strays(striding) < 0.002


def test_the_surface_measures_notice_their_faults(dataset):
    clip = dataset.clip(wearing(dataset, "trousers"))
    motion, gaussians = clip.skinning.motion, clip.canonical
    pose = replace(clip.skinning, motion=Motion(motion.rotations[:1], motion.root_positions[:1]))
    scatter = torch.randn(GAUSSIANS, 3, generator=torch.Generator().manual_seed(0))
    scatter[torch.arange(GAUSSIANS) % 100 > 0] = 0
    assert (
        strays(Clip(gaussians, pose)) < 0.001 < strays(Clip(replace(gaussians, means=gaussians.means + scatter), pose))
    )
    assert holes(Clip(replace(gaussians, scales=0.5 * gaussians.scales), pose)) > 0.05
    assert sharpness(replace(gaussians, scales=2 * gaussians.scales)) < 0.9 * sharpness(gaussians)


def test_the_look_judge_reads_held_out_figures(dataset):
    judge, right = LookJudge(dataset), []
    for index in dataset.indices("test") + dataset.indices("validation"):
        clip, truth = dataset.clip(index), attributes(dataset.entries[index].look)
        seen = judge.see(clip.canonical, clip.skinning.rig)
        assert (seen["bottom"], seen["hair"]) == (truth["bottom"], truth["hair"])
        right += [seen[name] == truth[name] for name in ("top colour", "bottom colour", "sex")]
    assert sum(right) > 0.85 * len(right)


def test_training_examples_keep_to_their_split(dataset):
    examples = draw_examples(dataset, "train", 600, seed=0)
    assert len({entry.caption for _, entry in examples}) > 550
    assert {entry.look.split for _, entry in examples} == {dataset.entries[i].split for i, _ in examples} == {"train"}
    assert {dataset.takes[entry.take].split for _, entry in examples} == {"train"}


def test_a_build_never_takes_over_other_files(example, tiny_dataset, tmp_path):
    sources = example / "wardrobe", example / "motions"
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(HumanDiffError, match="already holds other files"):
        build_dataset(*sources, tmp_path, 150, 0)
    with pytest.raises(HumanDiffError, match=r"other settings \(figures = 150\)"):
        build_dataset(*sources, tiny_dataset, 200, 0)


def test_preview_writes_a_sheet(tiny_dataset, tmp_path):
    preview(tiny_dataset, tmp_path / "sheet.png", count=3)
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.width > 1500 and len(sheet.getcolors(2**24)) > 2000


def test_a_catalogue_saved_by_a_spreadsheet_reads_the_same(example, tmp_path):
    folder = shutil.copytree(example / "wardrobe", tmp_path / "wardrobe")
    clean, lines = read_catalog(folder), (folder / "catalog.csv").read_text().splitlines()
    messy = ["My wardrobe", lines[0].title(), "", *(line.replace(",any,", ", Any ,") for line in lines[1:]), ",,,,"]
    (folder / "catalog.csv").write_bytes("\r\n".join(messy).replace(",", ";").encode("utf-8-sig"))
    assert read_catalog(folder) == clean
    (folder / "catalog.csv").write_text("\n".join(lines).replace(",top,", ",cape,"))
    with pytest.raises(HumanDiffError, match="line 2: slot is 'cape'"):
        read_catalog(folder)
    (folder / "clothes/skirt/skirt.obj").write_text("vt 0 0\nf 1/1 2/1 9999/1")
    with pytest.raises(HumanDiffError, match=r"skirt\.obj"):
        read_mesh(folder / "clothes/skirt")


@pytest.mark.skipif(not (SHARED / "wardrobe").is_dir(), reason="needs the full wardrobe in ../shared")
def test_a_real_garment_fits_where_its_author_put_it():
    folder = SHARED / "wardrobe/clothes/cardigan"
    lines = [line.split() for line in (folder / "cardigan.obj").read_text().splitlines()]
    authored = torch.tensor([[float(x), -float(z), float(y)] for _, x, y, z in (w for w in lines if w[:1] == ["v"])])
    fitted = torch.from_numpy(read_mesh(folder).vertices()).float()
    assert ((fitted - fitted.mean(0)) - (authored - authored.mean(0)) / 10).norm(dim=1).mean() < 0.03
