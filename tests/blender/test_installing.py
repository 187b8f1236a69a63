"""The zip and Install Backend. Packages come only from the sources that this machine's pip is set up with."""

import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import bpy
import psutil
import pytest
import scenes


@pytest.fixture
def install(addon):
    return addon("backend.install")


@pytest.fixture
def installation(addon, install, monkeypatch):
    """For a user with no backend of their own, who has allowed online access."""
    monkeypatch.delenv("HUMANDIFF_BACKEND")
    make_plan = install.make_plan
    monkeypatch.setattr(install, "make_plan", lambda *choices: replace(make_plan(*choices), torch_index=""))
    bpy.context.preferences.system.use_online_access = True
    yield addon("ui.locations").installation()
    bpy.context.preferences.system.use_online_access = False


def test_the_zip_is_a_valid_extension_with_the_weights_inside(extension_zip):
    validator = Path(bpy.utils.resource_path("LOCAL"), "scripts/addons_core/bl_pkg/cli/blender_ext.py")
    subprocess.run([sys.executable, validator, "validate", extension_zip], check=True)
    with zipfile.ZipFile(extension_zip) as extension:
        (name,) = [name for name in extension.namelist() if name.startswith("bundle/humandiff-")]
        assert "humandiff/weights/rigged/model.json" in zipfile.ZipFile(extension.open(name)).namelist()


def test_nothing_happens_without_online_access_or_a_backend(installation):
    bpy.context.preferences.system.use_online_access = False
    with pytest.raises(RuntimeError, match="online access is off"):
        bpy.ops.humandiff.install_backend()
    with pytest.raises(RuntimeError, match="not installed"):
        bpy.ops.humandiff.generate()
    assert not installation.environment.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="PyPI's build of PyTorch differs on other systems")
def test_the_plan_picks_the_build_and_states_its_size(addon, install, monkeypatch, tmp_path):
    for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PATH", str(tmp_path))
    cpu = install.make_plan("AUTO", "")
    assert cpu.build == "CPU" and cpu.torch_index.endswith("/cpu")
    assert "1.0 GB" in addon("ui.installing").describe(cpu)[0]
    (tmp_path / "nvidia-smi").touch(0o755)
    assert install.make_plan("AUTO", "") == install.Plan("CUDA", "", "")
    assert install.make_plan("CPU", "") == cpu
    assert install.make_plan("CPU", tmp_path.as_uri()).torch_index == ""
    monkeypatch.setenv("PIP_INDEX_URL", tmp_path.as_uri())
    assert install.make_plan("CPU", "").torch_index == ""


def test_a_failed_installation_names_the_cause_and_keeps_a_log(addon, install, installation, monkeypatch, tmp_path):
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    addon("ui.locations").preferences().package_index = tmp_path.as_uri()  # an empty one
    with pytest.raises(RuntimeError, match=r"No matching distribution .* Check the network and the package index"):
        bpy.ops.humandiff.install_backend()
    assert installation.state is install.State.BROKEN
    bpy.ops.humandiff.show_log()
    assert "Could not find a version" in bpy.data.texts["HumanDiff Log"].as_string()


def test_from_a_cancelled_installation_to_pixels(install, installation, session, run_timer, monkeypatch, tmp_path):
    # One release for everyone, so that a machine with a local CPU wheel of it downloads no CUDA libraries.
    (tmp_path / "constraints.txt").write_text("torch==2.13.0\n")
    monkeypatch.setenv("PIP_CONSTRAINT", str(tmp_path / "constraints.txt"))

    bpy.ops.humandiff.install_backend(wait=False)
    run_timer(lambda: session.tasks[session.INSTALLATION].job.progress.label.startswith("Fetching"))
    (pip,) = [child for child in psutil.Process().children() if str(installation.python) in child.cmdline()]
    bpy.ops.humandiff.cancel(task=session.INSTALLATION)
    assert not pip.is_running() and installation.state is install.State.BROKEN

    assert bpy.ops.humandiff.install_backend() == {"FINISHED"}
    assert installation.state is install.State.READY and find_spec("torch") is None

    bpy.context.preferences.system.use_online_access = False
    bpy.ops.humandiff.generate(prompt="a man in a red shirt and black trousers walks", seconds=1)
    backend = psutil.Process(session.backend._process.popen.pid)
    assert backend.cmdline()[0] == str(installation.python) and backend.environ()["HF_HUB_OFFLINE"] == "1"
    bpy.ops.humandiff.add_camera(path="FOLLOW")
    scenes.configure("cycles", 96, 96, 2)
    red, green, blue, _ = scenes.render().T
    assert ((red > 0.1) & (red > 4 * green) & (red > 4 * blue)).sum() > 50

    # A new release of the add-on replaces only its own wheel.
    (wheel,) = install.BUNDLE.glob("humandiff-*.whl")
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("humandiff/newer.py", "")
    (torch,) = installation.environment.rglob("site-packages/torch/version.py")
    unpacked = torch.stat().st_mtime_ns
    assert installation.state is install.State.OUTDATED
    bpy.context.preferences.system.use_online_access = True
    bpy.ops.humandiff.install_backend()
    assert installation.state is install.State.READY and not backend.is_running()
    assert torch.stat().st_mtime_ns == unpacked and (torch.parents[1] / "humandiff/newer.py").exists()
