"""Blender's pictures beside the rasteriser's and a mesh's. It also writes a sunlit scene to dist/pictures."""

import contextlib
import tempfile

from benchmarks.blender import in_blender
from benchmarks.subjects import dancer

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print(*in_blender("quality", dancer()), sep="\n")
