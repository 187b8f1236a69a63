import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import av
import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from figures import posed_clip, walking_clip
from humandiff import Clip, HumanDiffError, render
from humandiff.rendering.framing import CameraPath
from humandiff.video import Studio, render_clip

RAMP, STILL = torch.linspace(0, 1, 60), torch.zeros(60)


def rising(turns, heights):
    return posed_clip(turns, torch.stack([STILL, STILL, heights], dim=-1), count=3000)


class WithoutRig(Clip):
    joint_positions = None


ACTIONS = {
    "run": lambda: walking_clip(60, count=3000, speed=5),
    "jump": lambda: rising({"LeftArm": -3 * RAMP, "RightArm": -3 * RAMP}, (0.6 - 20 * (RAMP - 0.8) ** 2).clamp_min(0)),
    "lie down": lambda: rising({"Hips": -math.pi / 2 * RAMP}, -0.8 * RAMP**2),
    "run without a rig": lambda: WithoutRig(**vars(ACTIONS["run"]())),
    "one frame": lambda: walking_clip(1, count=3000),
}


@pytest.fixture(scope="module")
def clip():
    return walking_clip(12, count=2000)


def difference(a, b):
    return np.abs(np.asarray(a, float) - b).mean()


def read_mp4(path):
    with av.open(path) as container:
        return container.streams.video[0].average_rate, [f.to_ndarray(format="rgb24") for f in container.decode()]


@pytest.mark.parametrize("action", ACTIONS)
def test_the_whole_figure_stays_large_in_the_picture(action):
    clip = ACTIONS[action]()
    path = CameraPath(clip)
    for frame in range(0, len(clip), 4):
        extents = []
        for azimuth in (0, 100, 225):
            seen = render(clip.frame(frame), path.camera(frame, azimuth, 192))[1] > 0.5
            assert not seen[[0, -1]].any() and not seen[:, [0, -1]].any()
            extents.append(np.ptp(seen.nonzero().numpy(), axis=0).max() / 192)
        assert max(extents) > (0.5 if action == "jump" else 0.6)


@pytest.mark.parametrize("action", ["run", "jump", "lie down"])
def test_the_camera_moves_smoothly(action):
    clip = ACTIONS[action]()
    path = CameraPath(clip)
    accelerations = np.diff(np.column_stack([path.targets, path.distances]), 2, axis=0) * clip.fps**2
    assert np.abs(accelerations).max() < 3


def test_the_floor_shows_a_shadow_and_the_figures_travel():
    studio = Studio(walking_clip(31, count=2000, speed=0.5), 128)
    start, end = (studio.picture(frame, 90).mean(-1) for frame in (0, 30))  # the same pose, one tile further
    assert start[114:120, 58:70].mean() < start[114:120, :12].mean() - 20
    assert difference(start[100:, :30], end[100:, :30]) > 3
    assert 170 < start[:, :30].min() < start[:, :30].max() < 225


@pytest.mark.parametrize("fps", [30.0, 30000 / 1001, 5.0])
def test_an_mp4_holds_every_frame_in_order(clip, tmp_path, fps):
    clip, progress = replace(clip, fps=fps), []
    render_clip(clip, tmp_path / "a:b 100%d.MP4", size=96, azimuth=30, orbit=True, on_progress=progress.append)
    rate, pictures = read_mp4(tmp_path / "a:b 100%d.MP4")
    assert rate == pytest.approx(fps) and progress == [(index + 1) / 12 for index in range(12)] and len(pictures) == 12
    studio = Studio(clip, 96)
    originals = [studio.picture(index, 30 + 30 * index) for index in range(12)]
    assert [np.argmin([difference(picture, other) for other in originals]) for picture in pictures] == list(range(12))


def test_an_mp4_keeps_a_saturated_colour(clip, tmp_path):
    red = replace(clip.canonical, colors=torch.tensor([0.9, 0.1, 0.2]).expand(2000, 3))
    render_clip(replace(clip, canonical=red), tmp_path / "a.mp4", size=256)
    with av.open(tmp_path / "a.mp4") as container:
        assert container.streams.video[0].codec_context.colorspace == av.video.reformatter.Colorspace.ITU709
    chest = read_mp4(tmp_path / "a.mp4")[1][0][70:80, 123:133]
    assert chest.mean((0, 1)) == pytest.approx([230, 26, 51], abs=4)


@pytest.mark.parametrize(("fps", "step"), [(30.0, 1), (120.0, 3)])
def test_a_gif_loops_and_keeps_the_clips_pace(clip, tmp_path, fps, step):
    clip = replace(clip, fps=fps)
    render_clip(clip, tmp_path / "a.gif", size=75)
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.info["loop"] == 0
        frames = [(frame.convert("RGB"), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]
    assert sum(duration for _, duration in frames) == pytest.approx(12_000 / fps, abs=10)
    studio = Studio(clip, 75)
    for index, (picture, duration) in zip(range(0, 12, step), frames, strict=True):
        assert duration >= 20 and difference(picture, studio.picture(index)) < 1


@pytest.mark.parametrize(("frame", "shown"), [(None, 0), (5, 5), (-1, 11)])
def test_a_png_is_one_frame(clip, tmp_path, frame, shown):
    render_clip(clip, tmp_path / "a.png", size=65, azimuth=90, frame=frame)
    with Image.open(tmp_path / "a.png") as picture:
        assert np.array_equal(picture, Studio(clip, 65).picture(shown, 90))


def test_an_orbit_can_hold_one_frame_still(clip, tmp_path):
    render_clip(clip, tmp_path / "a.mp4", size=96, orbit=True, frame=0)
    assert difference(read_mp4(tmp_path / "a.mp4")[1][9], Studio(clip, 96).picture(0, 270)) < 2.5


def test_a_transparent_sequence_composites_to_our_render(clip, tmp_path):
    render_clip(clip, tmp_path / "a_##.png", size=16)
    clip, progress = replace(clip, deformation=walking_clip(3, count=2000).deformation), []
    paths = render_clip(clip, tmp_path / "a_##.png", 96, orbit=True, on_progress=progress.append, transparent=True)
    assert sorted(tmp_path.iterdir()) == paths == [tmp_path / f"a_0{index}.png" for index in range(3)]
    assert progress == [1 / 3, 2 / 3, 1]
    for index, path in enumerate(paths):
        image, alpha = render(clip.frame(index), CameraPath(clip).camera(index, 120 * index, 96))
        with Image.open(path) as picture:
            assert picture.getpixel((0, 95))[3] == 0
            on_blue = Image.alpha_composite(Image.new("RGBA", (96, 96), "blue"), picture).convert("RGB")
        expected = image + (1 - alpha[..., None]) * torch.tensor([0, 0, 1])
        np.testing.assert_allclose(on_blue, 255 * expected, atol=1.5)


def test_pictures_made_side_by_side_keep_their_order_and_torchs_threads(clip, tmp_path):
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        paths = render_clip(clip, tmp_path / "a_####.png", size=32)
        with ThreadPoolExecutor(1) as pool:
            assert torch.get_num_threads() == pool.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(threads)
    studio = Studio(clip, 32)
    for index, path in enumerate(paths):
        with Image.open(path) as picture:
            np.testing.assert_allclose(picture, studio.picture(index), atol=1)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif", "a.png", "a_####.png"])
def test_an_interrupted_render_keeps_the_earlier_file(clip, tmp_path, name):
    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        render_clip(clip, tmp_path / name, size=32, on_progress=interrupt)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.avi", {}, r"\.mp4, \.gif, \.png"),
        ("a.png", {"size": 0}, "16 to 4096"),
        ("a.gif", {"size": 10**5}, "16 to 4096"),
        ("a.mp4", {"size": 101}, "100 or 102"),
        ("a.png", {"azimuth": math.nan}, "azimuth"),
        ("a.png", {"orbit": True}, "cannot orbit"),
        ("a.png", {"frame": 12}, "0 to 11"),
        ("a.mp4", {"frame": 12, "orbit": True}, "0 to 11"),
        ("a.mp4", {"frame": 1}, "stand still"),
        ("a.gif", {"transparent": True}, "PNG sequence"),
        ("a_##.mp4", {}, "# signs"),
        ("a_##.png", {"frame": 1}, "stand still"),
        ("missing/a.mp4", {}, "Cannot write"),
    ],
)
def test_bad_requests_are_refused(clip, tmp_path, name, options, cause):
    with pytest.raises(HumanDiffError, match=cause):
        render_clip(clip, tmp_path / name, **options)
    assert not any(tmp_path.iterdir())
