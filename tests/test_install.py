"""The package as users install it, run away from the checkout with the training extra's packages out of reach."""

import subprocess
import sys
from pathlib import Path

import pytest

import humandiff

ROOT = Path(__file__).parents[1]
PROGRAM = """
import sys
sys.path.insert(0, sys.argv.pop(1))
sys.modules.update(dict.fromkeys(["anny", "bpy", "embreex", "gsplat", "open_clip", "ot", "pymotion", "sklearn"]))
import humandiff.cli
assert humandiff.cli.__file__.startswith(sys.path[0])
humandiff.cli.main()
"""


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_a_wheel_built_from_the_git_url_generates(tmp_path):
    pip, site = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "site"
    build = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, f"git+{ROOT.as_uri()}"]
    subprocess.run([*pip, *build], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")], check=True)
    command = [sys.executable, "-c", PROGRAM, site]
    subprocess.run([*command, "generate", "a man waves", "-o", "wave.npz"], cwd=tmp_path, check=True)
    assert len(humandiff.Clip.load(tmp_path / "wave.npz")) == 120

    build = ["dataset", "build", "--wardrobe", ".", "--motions", "."]
    refusal = subprocess.run([*command, *build], cwd=tmp_path, capture_output=True, text=True)
    assert refusal.returncode == 1 and "[training] extra" in refusal.stderr
