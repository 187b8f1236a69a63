import os
import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"
COMMAND = Path(sys.executable).parent / "humandiff"


def run_humandiff(*arguments, status=0, **environment):
    command = [COMMAND, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert result.returncode == status, result.stderr
    return result


@pytest.fixture(scope="session")
def humandiff_command():
    """Runs the real command, and checks its exit status."""
    return run_humandiff


@pytest.fixture(scope="session")
def generator():
    import humandiff

    return humandiff.load(detail="standard")


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    from humandiff_training.example import write_example

    folder = tmp_path_factory.mktemp("example")
    write_example(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_build(example):
    """The arguments that build the tiny data set, less its output."""
    return [
        "dataset",
        "build",
        "--wardrobe",
        example / "wardrobe",
        "--motions",
        example / "motions",
        "--figures",
        "150",
    ]


@pytest.fixture(scope="session")
def tiny_dataset(tiny_build, tmp_path_factory):
    """The folder of a data set built from the example."""
    folder = tmp_path_factory.mktemp("dataset")
    run_humandiff(*tiny_build, "-o", folder)
    return folder
