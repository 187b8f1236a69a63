"""Build the Blender extension's zip, with the backend's wheel and weights inside. Needs only Python and pip."""

import argparse
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ADDON = ROOT / "blender_addon"
PIP = "pip>=25.1"  # bundled, because some builds of Blender have a Python without it


def build(output: Path) -> Path:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    if tomllib.loads((ADDON / "blender_manifest.toml").read_text("utf-8"))["version"] != version:
        sys.exit(f"The add-on's version is not the backend's. Set it to {version} in blender_manifest.toml.")
    output.mkdir(parents=True, exist_ok=True)
    target = output / f"humandiff-{version}.zip"
    with tempfile.TemporaryDirectory(prefix=".humandiff-", dir=output) as name:
        staging = Path(name)
        wheels = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", name, str(ROOT), PIP]
        if subprocess.run(wheels).returncode:
            sys.exit("Cannot build the backend's wheel. See pip's message above, and check the network.")
        with zipfile.ZipFile(staging / target.name, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in [ADDON / "blender_manifest.toml", ADDON / "LICENSE", *sorted(ADDON.rglob("*.py"))]:
                archive.write(path, path.relative_to(ADDON))
            for wheel in sorted(staging.glob("*.whl")):
                archive.write(wheel, f"bundle/{wheel.name}", zipfile.ZIP_STORED)
        (staging / target.name).replace(target)
    return target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="the folder to write to (dist)")
    try:
        print(build(parser.parse_args().output))
    except OSError as error:
        sys.exit(f"Cannot write the zip ({error}). Choose a writable folder with free space.")
