"""What the backend says is right. Runs in the backend's environment, one call for each line of input."""

import json
import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

import humandiff
from humandiff import clip_file
from humandiff.formats.ply import export_ply
from humandiff.skinning import Motion
from humandiff.unet4d.cube import MEANS, body_size, to_channels
from humandiff.unet4d.model import UNet4DModel
from humandiff.unet4d.network import NetworkSettings, UNet4D

_generator = cache(partial(humandiff.load, detail="standard"))


def write_clips(folder):
    folder = Path(folder)
    _generator(None).generate("a woman in a red dress with long black hair dances salsa", seed=1).save(
        folder / "dancer.npz"
    )
    walker = _generator(None).generate("a man in a white shirt and blue jeans walks", seed=2, seconds=2.0)
    walker.save(folder / "walker.npz")

    motion = walker.deformation.motion
    sparse = replace(walker.deformation, motion=Motion(motion.rotations[::10], motion.root_positions[::10]))
    short = replace(walker, deformation=sparse, fps=3.0)
    short.save(folder / "short.npz")
    sway = torch.arange(len(sparse))[:, None, None] * 0.01 * walker.canonical.means.sin()
    replace(short, deformation=replace(sparse, offsets=sway)).save(folder / "cloth.npz")
    export_ply(short, folder / "walk.ply")
    frames = [short.frame(index).tensors() for index in range(len(short))]
    arrays = {f"frame_{name}": torch.stack([f[name] for f in frames]) for name in ("means", "quats", "scales")}
    header = {
        "deformation": "frames",
        "fps": short.fps,
        "prompt": short.prompt,
        "seeds": {"look": 2**32 - 1},
        "model": "4d",
    }
    with (folder / "stored.npz").open("wb") as file:
        clip_file.write(file, header, {name: t.numpy() for name, t in (short.canonical.tensors() | arrays).items()})
    return {}


def generate(path, prompt, model=None, **options):
    _generator(model).generate(prompt, **options).save(path)
    return {}


def write_stored_frames_model(folder, clip):
    """A small `unet4d` folder, of 4 frames at 5 a second. Its random weights stir the figure of a clip."""
    torch.manual_seed(0)
    network = UNet4D(NetworkSettings((32, 32), (1, 1), (1, 1), attention_levels=1, head_width=32), 8, 4, 512)
    gaussians = humandiff.Clip.load(clip).frame(0)
    channels = to_channels(gaussians)[gaussians.opacities > 0.5][::8][:512]
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
        network.mean.copy_(channels)
        network.deviation.fill_(1e-4)[:, MEANS] = 0.05
        network.body_size.copy_(body_size(channels[:, MEANS]))
    encoder = json.loads(Path(bundled_model()["folder"], "model.json").read_text())["text_encoder"]
    UNet4DModel(network, 5.0, replace(_generator(None).model.sampling.look, steps=2)).save(Path(folder), "4d", encoder)
    return {}


def export(clip, path, frame=None):
    humandiff.export(humandiff.Clip.load(clip), path, frame)
    return {}


def bundled_model():
    return {"folder": str(Path(humandiff.__file__).parent / "weights" / "rigged")}


def frame(path, index):
    """The Gaussians that can be seen, and the joints."""
    clip = humandiff.Clip.load(path)
    gaussians = clip.frame(index)
    visible = {name: tensor[gaussians.opacities >= 1 / 255] for name, tensor in gaussians.tensors().items()}
    rig = {"joints": clip.joint_positions[index], "joint_names": clip.joint_names} if clip.joint_names else {}
    return {**visible, **rig, "frames": len(clip), "fps": clip.fps}


def render(path, index, viewmat, K, width, height):
    camera = humandiff.Camera(torch.tensor(viewmat), torch.tensor(K), width, height)
    image, alpha = humandiff.render(humandiff.Clip.load(path).frame(index), camera)
    return {"rgba": torch.cat([image, alpha[..., None]], dim=-1)}


def read_video(path):
    import av

    with av.open(path) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        return {"frames": np.stack(frames), "fps": float(video.streams.video[0].average_rate)}


if __name__ == "__main__":
    for line in sys.stdin:
        function, arguments = json.loads(line)
        try:
            arrays = globals()[function](**arguments)
            np.savez(sys.argv[1], **{name: np.asarray(value) for name, value in arrays.items()})
            print("done", flush=True)
        except Exception as error:  # fails the test that asked, and not all later ones
            print(ascii(error), flush=True)
