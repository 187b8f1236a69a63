"""`humandiff dataset build --captures`: choose, caption and fit clips, and gather them into a data set."""

import json
import shutil
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.figure import DYES, GAUSSIANS
from humandiff.files import atomic_path, make_folder, write_file
from humandiff.sheet import contact_sheet
from humandiff_training import dataset, processes
from humandiff_training.captures.captions import Captioner, CaptionerFailure, CaptionFile, front_video
from humandiff_training.captures.fitting import fit_shot, load_shot, open_capture
from humandiff_training.captures.layouts import is_capture
from humandiff_training.captures.mixing import write_mixed
from humandiff_training.captures.scoring import score, side_by_side
from humandiff_training.captures.selection import Window, liveliest
from humandiff_training.captures.settings import Choice, FitSettings
from humandiff_training.captures.slots import figure_arrays, in_cube_order
from humandiff_training.captures.sources import read_image, read_json, reading
from humandiff_training.folders import claim_folder

REPORT_VERSION = 1
_STEP_SECONDS, _CLIP_SECONDS = 0.09, 20  # of one core; see docs/captures.md
_SPLITS = (*["train"] * 14, "validation", "test")  # dealt out by capture, so that no outfit is in two
_SHEET_CLIPS = 48

Record = dict[str, Any]


def find_captures(root: Path) -> list[Path]:
    """`root` itself, or else every folder in it: one that is no capture is then skipped by name, not overlooked."""
    if is_capture(root):
        return [root.resolve()]
    folders = sorted(path for path in root.glob("[!.]*") if path.is_dir())
    if not any(map(is_capture, folders)):
        raise HumanDiffError(f"{root} holds no captures. Give a folder of MVHumanNet, EasyMocap or ZJU-MoCap folders.")
    return folders


def estimate(clips: int, settings: FitSettings) -> tuple[str, int]:
    """In words, and the bytes needed."""
    needed = clips * GAUSSIANS * (125 + 18 * settings.frames)
    hours = clips * (_CLIP_SECONDS + _STEP_SECONDS * settings.steps) / 3600
    each = hours / max(min(processes.count(), clips), 1)
    return f"Up to {clips:,} clips to fit: about {needed / 1e9:.2f} GB, and {each:.2f} hours on CPUs.", needed


def build_from_captures(
    captures: Sequence[Path],
    folder: Path,
    settings: FitSettings,
    choice: Choice,
    captioner: Captioner,
    device: torch.device,
    say: Callable[[str], None],
    wardrobe: dataset.Dataset | None = None,  # to mix in
) -> None:
    """A second run keeps what was fitted and captioned, and tries again what was skipped."""
    build = {"source": "captures", **asdict(settings), **asdict(choice)}
    with claim_folder(folder, "build.json", build):
        work = _Work(folder, settings, choice, captioner, device, say)
        unfinished = [capture for capture in captures if not work.is_finished(capture.name)]
        processes.wait_for_all()  # so that all have seen the same files
        words, needed = estimate(len(unfinished) * choice.clips, settings)
        if processes.is_first():
            say(words)
        if needed > shutil.disk_usage(folder).free:
            raise HumanDiffError(f"{folder} needs {needed / 1e9:.1f} GB. Free some space, or lower --limit.")
        for capture in processes.own_share(unfinished):
            work.process(capture)
        processes.wait_for_all()
        if processes.is_first():
            clips = work.report([capture.name for capture in captures])
            assemble(folder, clips, build, wardrobe)


@dataclass(frozen=True)
class _Work:
    folder: Path
    settings: FitSettings
    choice: Choice
    captioner: Captioner
    device: torch.device
    say: Callable[[str], None]

    def is_finished(self, name: str) -> bool:
        records = self._records(name)
        return bool(records) and all(map(self._is_fitted, records))

    def _is_fitted(self, record: Record) -> bool:
        return "psnr_box" in record and (self.folder / "clips" / f"{record['clip']}.npz").exists()

    def process(self, path: Path) -> None:
        name, settings = path.name, self.settings
        records = [record for record in self._records(name) if "first" in record]
        try:
            capture, up = open_capture(path, settings)
            records = records or self._chosen(
                name, liveliest(capture, settings.frames, settings.rate, self.choice.clips)
            )
        except HumanDiffError as error:
            self._keep(name, [*records, {"capture": name, "skipped": str(error)}])
            self.say(f"Skipped {name}: {error}")
            return
        for record in (record for record in records if not self._is_fitted(record)):
            for key in ("skipped", "psnr_box", "psnr_mask"):
                record.pop(key, None)
            try:
                shot = load_shot(capture, up, record["first"], settings)
                if "caption" not in record:
                    video = front_video(shot.views + shot.held_out, shot.keypoints)
                    caption = self.captioner.caption(name, record["first"], video)
                    record |= {"caption": caption, "captioned_by": self.captioner.source}
                    self._keep(name, records)  # it may have been paid for
                clip = in_cube_order(fit_shot(shot, settings, self.device, record["caption"]))
            except CaptionerFailure:
                raise
            except HumanDiffError as error:
                record["skipped"] = str(error)
                self.say(f"Skipped {record['clip']}: {error}")
            else:
                result = score(clip, shot.judged)
                self._save(record["clip"], clip, np.concatenate(side_by_side(clip, shot.judged, 2), axis=1))
                record |= {"psnr_box": result.box, "psnr_mask": result.mask, "held_out": bool(shot.held_out)}
                self.say(f"Fitted {record['clip']}: {result}")
            self._keep(name, records)

    def report(self, names: Sequence[str]) -> list[Record]:
        """Write report.json and sheet.jpg, and return the fitted clips."""
        records = [
            self._recaptioned(record) | {"split": _SPLITS[place % len(_SPLITS)]}
            for place, name in enumerate(names)
            for record in self._records(name)
        ]
        clips = [record for record in records if self._is_fitted(record)]
        skipped = [record for record in records if "skipped" in record]
        _write_json(self.folder / "report.json", {"version": REPORT_VERSION, "clips": clips, "skipped": skipped})
        if not clips:
            raise HumanDiffError(f"No clip could be fitted. {self.folder / 'report.json'} says why for each capture.")
        worst = sorted(clips, key=lambda record: record["psnr_box"])[:_SHEET_CLIPS]
        rows = [[read_image(self.folder / "clips" / f"{record['clip']}.jpg")] for record in worst]
        labels = [f"{record['clip']}, {record['psnr_box']:.1f} dB: {record['caption'][:200]}" for record in worst]
        with atomic_path(self.folder / "sheet.jpg") as temporary:
            contact_sheet(rows, labels, columns=2).save(temporary, quality=90)
        middle = np.median([record["psnr_box"] for record in clips])
        self.say(f"{len(clips)} clips, at a median of {middle:.1f} dB; {len(skipped)} skipped. See report.json.")
        return clips

    def _recaptioned(self, record: Record) -> Record:
        """A file corrects the captions of clips that are already fitted."""
        if "caption" in record and isinstance(self.captioner, CaptionFile):
            text = self.captioner.find(record["capture"], record["first"])
            return record | ({"caption": text, "captioned_by": self.captioner.source} if text else {})
        return record

    def _chosen(self, name: str, windows: Sequence[Window]) -> list[Record]:
        if windows[0].speed < self.choice.least_motion:
            raise HumanDiffError(
                f"Its limbs move at {windows[0].speed:.2f} m/s at most. Lower --least-motion to keep it."
            )
        lively = (window for window in windows if window.speed >= self.choice.least_motion)
        return [{"capture": name, "clip": f"{name}-{window.first:06d}", **asdict(window)} for window in lively]

    def _save(self, name: str, clip: Clip, picture: np.ndarray) -> None:
        make_folder(self.folder / "clips")
        clip.save(self.folder / "clips" / f"{name}.npz")
        dataset.write_performance(self.folder, name, clip)
        with atomic_path(self.folder / "clips" / f"{name}.jpg") as temporary:
            Image.fromarray(picture).save(temporary, quality=90)

    def _records(self, name: str) -> list[Record]:
        path = self.folder / "progress" / f"{name}.json"
        with reading(path):
            return read_json(path) if path.exists() else []

    def _keep(self, name: str, records: Sequence[Record]) -> None:
        _write_json(self.folder / "progress" / f"{name}.json", records)


def assemble(folder: Path, clips: Sequence[Record], build: Record, wardrobe: dataset.Dataset | None) -> None:
    """Gather fitted clips into a data set."""
    (folder / dataset.INDEX).unlink(missing_ok=True)
    entries, white, contents = [], [(1.0, 1.0, 1.0)] * len(DYES), 0
    for shard, start in enumerate(range(0, len(clips), dataset.SHARD_SIZE)):
        figures = []
        for record in clips[start : start + dataset.SHARD_SIZE]:
            clip = Clip.load(folder / "clips" / f"{record['clip']}.npz")
            figures.append(figure_arrays(clip))
            entries.append(
                dataset.Entry(record["caption"], -1, record["split"], dataset.UNLABELLED, white, record["clip"])
            )
            contents = zlib.crc32(repr(entries[-1]).encode() + figures[-1]["means"].tobytes(), contents)
        dataset.write_shard(dataset.shard_path(folder, shard), figures)
    write_mixed(folder, wardrobe)
    mixed = wardrobe and wardrobe.build | {"figures": len(wardrobe)}
    parts = {"upper": list(range(GAUSSIANS))}  # nothing tells the parts apart; this one gets the most components
    dataset.write_index(folder, entries, parts, build | {"contents": contents, "mixed": mixed}, build["rate"])


def _write_json(path: Path, contents: object) -> None:
    write_file(path, json.dumps(contents, indent=1).encode())
