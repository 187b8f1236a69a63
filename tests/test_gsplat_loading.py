"""What happens where gsplat is missing or cannot compile. None of it needs a GPU."""

import os
import subprocess
import sys

import pytest

from humandiff import HumanDiffError, rendering
from humandiff.rendering import cuda, require_gsplat

REPORT = "from humandiff.rendering.cuda import gsplat_problem; print(gsplat_problem())"


@pytest.fixture
def without_gsplat(monkeypatch):
    monkeypatch.setitem(sys.modules, "gsplat", None)
    monkeypatch.setattr(cuda, "gsplat_problem", cuda.gsplat_problem.__wrapped__)
    rendering._gsplat_works.cache_clear()
    yield
    rendering._gsplat_works.cache_clear()


def start(folder, **variables):
    environment = os.environ | {"TORCH_EXTENSIONS_DIR": str(folder / "builds")} | variables
    command = [sys.executable, "-c", REPORT]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def test_training_stops_with_the_remedy(without_gsplat):
    with pytest.raises(HumanDiffError, match="pip install gsplat"):
        require_gsplat()


def test_rendering_says_once_that_it_uses_the_cpu(without_gsplat, caplog):
    assert not rendering._gsplat_works() and not rendering._gsplat_works()
    (message,) = caplog.messages
    assert "on the CPU" in message and "pip install gsplat" in message


def test_a_missing_toolkit_is_named_and_gsplat_keeps_off_standard_output(tmp_path):
    (line,) = start(tmp_path, CUDA_HOME=str(tmp_path), PATH=str(tmp_path)).communicate()[0].splitlines()
    assert line.startswith("gsplat found no CUDA toolkit") and "CUDA_HOME" in line


def test_ranks_take_turns_to_build_and_a_failed_build_gives_one_line(tmp_path):
    (tmp_path / "gsplat/cuda").mkdir(parents=True)
    (tmp_path / "gsplat/__init__.py").touch()
    (tmp_path / "gsplat/cuda/_backend.py").write_text(
        "import os, time\n"
        "os.mkdir('building')\n"  # fails if another rank is here
        "time.sleep(1.5)\n"
        "os.rmdir('building')\n"
        "raise RuntimeError('Error building extension\\nnvcc fatal : Unsupported gpu architecture\\nninja: stopped')\n"
    )
    for rank in [start(tmp_path), start(tmp_path)]:
        (line,) = rank.communicate()[0].splitlines()
        assert line.startswith("gsplat did not compile (nvcc fatal : Unsupported gpu architecture). Install")
