"""Where the backend, its logs and the user's models are."""

import os
import shlex
from pathlib import Path

import bpy

from ..backend.client import Command
from ..backend.install import Installation, State
from ..errors import AddonError

PACKAGE = __package__.rpartition(".")[0]


def preferences() -> bpy.types.AddonPreferences:
    return bpy.context.preferences.addons[PACKAGE].preferences


def installation() -> Installation:
    """Blender keeps this folder when the add-on is updated, and deletes it when the add-on is uninstalled."""
    return Installation(Path(bpy.utils.extension_path_user(PACKAGE, create=True)))


def backend_log() -> Path:
    return installation().folder / "backend.log"


def own_command() -> str:
    """The user's backend command, which takes the place of the installed backend."""
    return (os.environ.get("HUMANDIFF_BACKEND") or preferences().backend_command).strip()


def has_backend() -> bool:
    return bool(own_command()) or installation().state is State.READY


def backend_command() -> Command:
    if not has_backend():
        raise AddonError(
            f"{installation().state.value} Install it from the HumanDiff panel or the add-on's preferences."
        )
    if not (line := own_command()):
        return installation().command(bpy.app.online_access)
    try:
        return Command(line if os.name == "nt" else shlex.split(line))
    except ValueError as error:
        raise AddonError(f"Cannot read the backend command ({error}). Check its quotes in the preferences.") from error


def model_folders() -> list[Path]:
    """The preferences' folder if it is a model, or else the models inside it."""
    if not preferences().model_folder:
        return []
    root = Path(bpy.path.abspath(preferences().model_folder)).expanduser().resolve()
    return [file.parent for file in sorted(root.glob("model.json")) or sorted(root.glob("*/model.json"))]
