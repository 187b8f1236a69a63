"""Timing jobs, judging them against the targets, and writing both as Markdown. Peak memory is read as Linux has it."""

import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from statistics import median

_MOST_GROWTH = 12  # in time, for ten times the job
Row = tuple[str, ...]


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median
    gigabytes: float  # the process's peak resident memory


def timed(job: Callable[[], object], repeats: int = 1) -> Timing:
    """One job in this process."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return Timing(median(seconds), int(_fact("/proc/self/status", "VmHWM").split()[0]) * 1024 / 1e9)


def timed_command(command: Sequence[object], repeats: int = 1, **variables: str) -> Timing:
    """A new process each time. Its peak counts this process's too, so import nothing large before calling this."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", **variables}  # an installed package has its bytecode
    seconds, peak = [], 0
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        peak = max(peak, usage.ru_maxrss)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return Timing(median(seconds), peak * 1024 / 1e9)


@dataclass
class Report:
    title: str
    method: str
    jobs: list[Row] = field(default_factory=list)
    targets: list[Row] = field(default_factory=list)
    scalings: list[tuple[str, Timing, Timing]] = field(default_factory=list)

    def add(self, job: str, timing: Timing, note: str = "") -> Timing:
        self.jobs.append((job, duration(timing.seconds), f"{timing.gigabytes:.2f} GB", note))
        print(_line(self.jobs[-1]), file=sys.stderr, flush=True)
        return timing

    def baseline(self, job: str, timing: Timing, ours: Timing) -> Timing:
        return self.add(f"Baseline: {job}", timing, f"{figure(timing.seconds / ours.seconds)} times ours")

    def at_most(self, what: str, measured: float, limit: float, unit: str) -> None:
        self._judge(what, f"at most {limit:g} {unit}", f"{figure(measured)} {unit}", measured <= limit)

    def at_least(self, what: str, measured: float, limit: float, unit: str) -> None:
        self._judge(what, f"at least {limit:g} {unit}", f"{figure(measured)} {unit}", measured >= limit)

    def ten_times(self, what: str, small: Timing, large: Timing) -> None:
        self.scalings.append((what, small, large))

    def _judge(self, what: str, target: str, measured: str, holds: bool) -> None:
        self.targets.append((what, target, measured, "yes" if holds else "**no**"))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 0.1 else f"{figure(1000 * seconds)} ms"


def markdown(reports: Sequence[Report]) -> str:
    summary = Report("", "", targets=[target for report in reports for target in report.targets])
    scalings = {
        f"{report.title}: {what}": (small, large) for report in reports for what, small, large in report.scalings
    }
    growths = {what: large.seconds / small.seconds for what, (small, large) in scalings.items()}
    if growths:
        summary.at_most("Ten times the job, at worst", max(growths.values()), _MOST_GROWTH, "times as long")
    parts = ["## Targets", _machine(), _table(("What", "Target", "Measured", "Holds"), summary.targets)]
    for report in reports:
        parts += [f"## {report.title}", report.method, _table(("Job", "Time", "Peak memory", "Note"), report.jobs)]
    rows = [
        (what, figure(growths[what]), f"{small.gigabytes:.2f} to {large.gigabytes:.2f} GB")
        for what, (small, large) in scalings.items()
    ]
    if rows:
        parts += ["## Ten times the job", _table(("From, to", "Times as long", "Peak memory"), rows)]
    return "\n\n".join(part for part in parts if part)


def _machine() -> str:
    cores, processor = len(os.sched_getaffinity(0)), _fact("/proc/cpuinfo", "model name")
    return f"On {cores} cores of {processor}, with Python {platform.python_version()} and torch {version('torch')}."


def _fact(file: str, name: str) -> str:
    return re.findall(rf"^{name}\s*:\s*(.*)", Path(file).read_text(), re.MULTILINE)[0]


def _table(header: Row, rows: Sequence[Row]) -> str:
    return "\n".join([_line(header), "|---" * len(header) + "|", *map(_line, rows)]) if rows else ""


def _line(row: Row) -> str:
    return f"| {' | '.join(row)} |"
