"""Install the extension, and pickle what the named module measures."""

import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import bpy

from benchmarks import ROOT
from benchmarks.in_blender import PACKAGE

subprocess.run([sys.executable, ROOT / "scripts/build_addon.py", "-o", "."], check=True)
(extension,) = Path.cwd().glob("*.zip")
bpy.ops.extensions.package_install_files(filepath=str(extension), repo="user_default", enable_on_install=True)
try:
    Path("result.pickle").write_bytes(pickle.dumps(import_module(f"benchmarks.in_blender.{sys.argv[1]}").measure()))
finally:
    bpy.ops.preferences.addon_disable(module=PACKAGE)
