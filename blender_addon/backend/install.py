"""The backend's private environment: making it, repairing it, and telling what state it is in."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from ..errors import AddonError
from .client import Command
from .job import NO_CONSOLE, POLL_SECONDS, Progress

BUNDLE = Path(__file__).parent.parent / "bundle"  # scripts/build_addon.py puts the wheels of humandiff and pip here
CLIP_MEGABYTES = 605
_TORCH_MEGABYTES = {"CPU": 200, "CUDA": 3000}
_OTHER_MEGABYTES = 200
_DISK_PER_DOWNLOADED_BYTE = 3  # the wheel in a temporary folder, and its unpacked files
# PyPI has one build of PyTorch for each system. The others are on PyTorch's own index.
_PYPI_BUILD = "CUDA" if sys.platform == "linux" else "CPU"
_TORCH_INDEXES = {"CPU": "https://download.pytorch.org/whl/cpu", "CUDA": "https://download.pytorch.org/whl/cu130"}
_FETCH_CLIP = """
import sys
from humandiff import HumanDiffError, load
try:
    load()
except HumanDiffError as error:
    sys.exit(str(error))
"""


class State(Enum):
    MISSING = "The backend is not installed."
    BROKEN = "The backend's installation is unfinished or damaged."
    INCOMPLETE = "The backend has its packages, but not yet its text encoder."
    OUTDATED = "The backend is from another release of the add-on."
    READY = "The backend is installed."


@dataclass(frozen=True)
class Plan:
    build: str  # of PyTorch: "CPU" or "CUDA"
    index: str  # empty for pip's own setting
    torch_index: str  # empty to take PyTorch from `index` too

    @property
    def package_megabytes(self) -> int:
        return _TORCH_MEGABYTES[self.build] + _OTHER_MEGABYTES

    @property
    def disk_megabytes(self) -> int:
        return _DISK_PER_DOWNLOADED_BYTE * self.package_megabytes + CLIP_MEGABYTES


def make_plan(device: str, index: str) -> Plan:
    """Where the user or their studio has named a package index, nothing comes from any other."""
    if index or sys.platform == "darwin" or _pip_has_own_sources():
        return Plan(_PYPI_BUILD, index, "")
    build = device if device != "AUTO" else "CUDA" if shutil.which("nvidia-smi") else "CPU"
    return Plan(build, "", "" if build == _PYPI_BUILD else _TORCH_INDEXES[build])


def _pip_has_own_sources() -> bool:
    listing = subprocess.run([*_pip(sys.executable), "config", "list"], capture_output=True, creationflags=NO_CONSOLE)
    return re.search(rb"\.(index-url|find-links|no-index)=", listing.stdout) is not None


def _wheel(project: str) -> Path:
    for wheel in BUNDLE.glob(f"{project}-*.whl"):
        return wheel
    raise AddonError("This copy of the add-on has no backend in it. Install the zip that build_addon.py makes.")


def _pip(python: str | Path) -> list[str]:
    """pip runs straight from its wheel, because some builds of Blender have a Python without it."""
    return [str(python), "-I", "-X", "utf8", str(_wheel("pip") / "pip")]


@dataclass(frozen=True)
class Installation:
    folder: Path

    @property
    def environment(self) -> Path:
        return self.folder / "env"

    @property
    def python(self) -> Path:
        return self.environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    @property
    def log(self) -> Path:
        return self.folder / "install.log"

    def command(self, online: bool) -> Command:
        """Online, the backend fetches CLIP again if its cache has been cleared."""
        arguments = [str(self.python), "-I", "-c", "from humandiff.serve import serve; serve()"]
        return Command(arguments, {} if online else {"HF_HUB_OFFLINE": "1"})

    @property
    def _receipt(self) -> Path:
        """Written after the steps that it vouches for."""
        return self.environment / "humandiff.json"

    @property
    def state(self) -> State:
        if not self.environment.exists():
            return State.MISSING
        try:
            receipt = json.loads(self._receipt.read_bytes())
        except (OSError, ValueError):
            return State.BROKEN
        expected = _receipt_contents()
        if not self.python.exists() or receipt.get("python") != expected["python"]:
            return State.BROKEN
        if not receipt.get("wheels"):
            return State.INCOMPLETE
        return State.READY if receipt == expected else State.OUTDATED

    def install(self, plan: Plan, progress: Progress) -> State:
        """Carry on with an incomplete or outdated environment. Build any other afresh, which is the repair."""
        updating = self.state in (State.INCOMPLETE, State.OUTDATED)
        try:
            self.log.write_text(f"{time.strftime('%Y-%m-%d %H:%M:%S')} installing: {plan}\n", encoding="utf-8")
            self._receipt.unlink(missing_ok=True)
            if not updating:
                self._create(plan, progress)
            self._fill(plan, progress, updating)
            if not updating:  # only once, so that a second failure leads to a repair
                self._receipt.write_text(json.dumps(_receipt_contents() | {"wheels": {}}), encoding="utf-8")
            self._fetch_clip(progress)
            self._receipt.write_text(json.dumps(_receipt_contents()), encoding="utf-8")
        except OSError as error:
            raise AddonError(
                f"Cannot install into {self.folder} ({error}). Check its permissions and free space."
            ) from error
        return self.state

    def _create(self, plan: Plan, progress: Progress) -> None:
        progress.report("Making a private Python environment", 0.0)
        venv = [sys.executable, "-I", "-m", "venv", "--clear", "--without-pip", str(self.environment)]
        self._run(venv, progress, "Cannot make the environment ({}). Check the folder's permissions.")
        if shutil.disk_usage(self.folder).free < plan.disk_megabytes * 1e6:
            raise AddonError(
                f"The backend needs {plan.disk_megabytes / 1000:.1f} GB in {self.folder}. Free some space."
            )

    def _fill(self, plan: Plan, progress: Progress, updating: bool) -> None:
        pip = [*_pip(self.python), "install", "--only-binary=:all:", "--no-compile", "--no-input", "--retries=2"]
        pip += ["--progress-bar=raw", "--disable-pip-version-check", "--no-warn-script-location"]
        source = [f"--index-url={plan.index}"] if plan.index else []
        failure = "Cannot install the packages ({}). Check the network and the package index, and try again."
        follow_pip = _pip_follower(plan, progress)
        if updating:  # pip would keep an earlier build that has the same version number
            self._run(
                [*pip, "--force-reinstall", "--no-deps", "--no-index", str(_wheel("humandiff"))], progress, failure
            )
        if plan.torch_index:
            self._run([*pip, f"--index-url={plan.torch_index}", "torch"], progress, failure, follow_pip)
        self._run([*pip, *source, str(_wheel("humandiff"))], progress, failure, follow_pip)

    def _fetch_clip(self, progress: Progress) -> None:
        def follow_clip(line: str) -> None:
            if match := re.search(r"safetensors:.*?(\d+)%", line):
                progress.report(f"Downloading CLIP ({CLIP_MEGABYTES} MB)", 0.7 + 0.003 * int(match[1]))

        progress.report("Fetching CLIP and trying the model", 0.7)
        self._run([str(self.python), "-I", "-X", "utf8", "-c", _FETCH_CLIP], progress, "{}", follow_clip)

    def _run(
        self, arguments: list[str], progress: Progress, failure: str, follow: Callable[[str], None] | None = None
    ) -> None:
        """Run one step. Its output goes to `follow` and, but for progress bars, to the log."""
        last_line = "no reason given"
        with self.log.open("a", encoding="utf-8", buffering=1) as log:
            log.write(f"\n$ {subprocess.list2cmdline(arguments)}\n")
            try:
                for line in _output_lines(arguments, self.folder / "step.out", progress):
                    if follow:
                        follow(line)
                    if line.strip() and not re.search(r"^Progress \d|\d%\||: downloading bytes", line):
                        log.write(f"{line}\n")
                        last_line = line.strip().removeprefix("ERROR: ")
            except subprocess.CalledProcessError as error:
                raise AddonError(failure.format(last_line[:300])) from error


def _receipt_contents() -> dict[str, object]:
    wheels = {wheel.name: wheel.stat().st_size for wheel in BUNDLE.glob("humandiff-*.whl")}
    return {"version": 1, "python": list(sys.version_info[:2]), "wheels": wheels}


def _pip_follower(plan: Plan, progress: Progress) -> Callable[[str], None]:
    received: dict[str, int] = {}  # bytes, by the size of the file that they belong to

    def follow(line: str) -> None:
        if match := re.match(r"Progress (\d+) of (\d+)", line):
            received[match[2]] = int(match[1])
            megabytes = sum(received.values()) / 1e6
            progress.report(
                f"Downloading packages ({megabytes:.0f} MB)", 0.5 * min(megabytes / plan.package_megabytes, 1)
            )
        elif line.startswith("Collecting"):
            progress.report(f"Fetching {re.split(r'[^A-Za-z0-9_-]', line.split()[1])[0]}", progress.fraction)
        elif line.startswith("Installing collected"):
            progress.report("Unpacking packages", progress.fraction if plan.torch_index else 0.5)

    return follow


def _output_lines(arguments: list[str], scratch: Path, progress: Progress) -> Iterator[str]:
    """The output passes through a file, which unlike a pipe can be polled on every system."""
    environment = os.environ | {"TQDM_POSITION": "-1"}  # asks Hugging Face for progress without a terminal
    with contextlib.ExitStack() as stack:
        stack.callback(scratch.unlink, missing_ok=True)
        sink, source = stack.enter_context(scratch.open("wb")), stack.enter_context(scratch.open("rb"))
        process = stack.enter_context(
            subprocess.Popen(
                arguments, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, env=environment, creationflags=NO_CONSOLE
            )
        )
        stack.callback(process.kill)
        pending, running = b"", True
        while running:
            progress.cancelled.wait(POLL_SECONDS)
            progress.raise_if_cancelled()
            running = process.poll() is None
            *lines, pending = re.split(rb"[\r\n]|\x1b\[A", pending + source.read() + (b"" if running else b"\n"))
            yield from (line.decode("utf-8", "replace") for line in lines)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
