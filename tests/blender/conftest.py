"""The built zip, installed into a clean Blender profile. Run these tests with scripts/test_blender."""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = "bl_ext.user_default.humandiff"
collect_ignore_glob = [] if find_spec("bpy") else ["*"]


@pytest.fixture(scope="session")
def extension_zip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, ROOT / "scripts/build_addon.py", "-o", folder], check=True)
    (path,) = folder.iterdir()
    return path


@pytest.fixture(scope="session")
def addon(extension_zip):
    """Imports a module of the installed add-on by its name."""
    import bpy

    repository = bpy.context.preferences.extensions.repos["User Default"]
    assert not list(Path(repository.directory).glob("*/blender_manifest.toml"))
    bpy.ops.extensions.package_install_files(filepath=str(extension_zip), repo="user_default", enable_on_install=True)
    yield lambda name: importlib.import_module(f"{PACKAGE}.{name}")
    bpy.ops.preferences.addon_disable(module=PACKAGE)


def pytest_configure(config):
    """Blender reads this when bpy is first imported, which is while the tests are collected."""
    if not collect_ignore_glob:
        profile = tempfile.TemporaryDirectory(prefix="humandiff profile ")
        os.environ["BLENDER_USER_RESOURCES"] = profile.name
        config.add_cleanup(profile.cleanup)


@pytest.fixture(autouse=True)
def clean_scene(addon):
    import scenes

    scenes.reset()
    yield
    for name in ("backend_command", "model_folder", "package_index", "device"):
        addon("ui.locations").preferences().property_unset(name)


@pytest.fixture
def session(addon):
    return addon("ui.session")


@pytest.fixture
def run_timer(session):
    """Stands in for Blender's event loop, which bpy lacks: calls the add-on's timer until `condition` holds."""

    def run(condition=lambda: not session.tasks):
        deadline = time.monotonic() + 900
        while not condition():
            assert session.tasks and time.monotonic() < deadline, session.notice
            time.sleep(0.002)
            session.tick()

    return run


@pytest.fixture(scope="session")
def reference():
    import scenes

    with scenes.backend_reference(os.environ["HUMANDIFF_PYTHON"]) as call:
        yield call


@pytest.fixture(scope="session")
def clips(reference, tmp_path_factory):
    """A folder with a generated dancer and walker, the walker as stored frames, and as a PLY sequence."""
    folder = tmp_path_factory.mktemp("clips")
    reference("write_clips", folder=folder)
    return folder
