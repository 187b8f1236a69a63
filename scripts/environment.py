"""The checkout's own Python environment, .venv. Running this file installs everything that the tests need."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_ENVIRONMENT = ROOT / ".venv"
_PYTHON = _ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def prepare(extras: str = "") -> Path:
    """Install the project with `extras`, unless that is done for this pyproject.toml. Returns the interpreter."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(
            f"humandiff needs Python 3.11 or later, and this is {sys.version.split()[0]}. Run it with a newer one."
        )
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()
    stamp = _ENVIRONMENT / f"installed[{extras}]"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing into {_ENVIRONMENT}. The first time, this downloads PyTorch.", file=sys.stderr)
        venv.create(_ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        install = [str(_PYTHON), "-m", "pip", "install", "--editable", f".[{extras}]" if extras else "."]
        if subprocess.run(install, cwd=ROOT, stdout=sys.stderr).returncode:
            sys.exit("pip could not install humandiff. Mend what it reports above, and run this again.")
        stamp.write_text(wanted)
    return _PYTHON


if __name__ == "__main__":
    prepare("training,dev")
