"""What the backend says is right. Runs in the backend's environment, one call for each line of input."""

import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

import humandiff
from humandiff import clip_file
from humandiff.formats.ply import export_ply
from humandiff.skinning import Motion

_generator = cache(humandiff.load)


def write_clips(folder):
    folder = Path(folder)
    _generator().generate("a woman in a red dress with long black hair dances salsa", seed=1).save(
        folder / "dancer.npz"
    )
    walker = _generator().generate("a man in a white shirt and blue jeans walks", seed=2, seconds=2.0)
    walker.save(folder / "walker.npz")

    motion = walker.deformation.motion
    sparse = replace(walker.deformation, motion=Motion(motion.rotations[::10], motion.root_positions[::10]))
    short = replace(walker, deformation=sparse, fps=3.0)
    short.save(folder / "short.npz")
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


def generate(path, prompt, **options):
    _generator().generate(prompt, **options).save(path)
    return {}


def bundled_model():
    return {"folder": str(Path(humandiff.__file__).parent / "weights" / "rigged")}


def frame(path, index):
    """The Gaussians that can be seen, and the joints."""
    clip = humandiff.Clip.load(path)
    gaussians = clip.frame(index)
    visible = {name: tensor[gaussians.opacities >= 1 / 255] for name, tensor in gaussians.tensors().items()}
    return {**visible, "joints": clip.joint_positions[index], "joint_names": clip.joint_names}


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
