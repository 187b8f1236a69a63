"""A fitted clip's cloth offsets, as shape keys that its take plays."""

import bpy
import numpy as np

from .keyframes import add_curves

CLOTH_FRAME = "cloth_frame"  # a custom property of the armature: 0 is no offset, and 1 the clip's first frame
_KEY_SPACING = 10  # of absolute shape keys, in evaluation time


def add(rig: bpy.types.Object, body: bpy.types.Object, offsets: np.ndarray, frames: np.ndarray) -> None:
    """`offsets` is [T, N, 3]. They are timed by the rig's action, so that retiming it carries the cloth along."""
    rest = np.empty((3, offsets.shape[1], 3), np.float32)  # the centres and the two tips of each
    body.shape_key_add(name="Rest", from_mix=False).data.foreach_get("co", rest.ravel())
    for number, moves in enumerate(offsets):
        key = body.shape_key_add(name=f"Cloth {number}", from_mix=False)
        key.data.foreach_set("co", (rest + moves.astype(np.float32)).ravel())
    body.data.shape_keys.use_relative = False

    rig[CLOTH_FRAME], ends = 0.0, np.unique([0, len(offsets) - 1])
    add_curves(rig, f'["{CLOTH_FRAME}"]', frames[ends], ends[:, None] + 1)
    driver = body.data.shape_keys.driver_add("eval_time").driver  # simple enough to run with scripts disabled
    variable = driver.variables.new()
    variable.name, variable.targets[0].id, variable.targets[0].data_path = CLOTH_FRAME, rig, f'["{CLOTH_FRAME}"]'
    driver.expression = f"{_KEY_SPACING} * {CLOTH_FRAME}"


def relax(rig: bpy.types.Object) -> None:
    """For a take that does not key the cloth."""
    if CLOTH_FRAME in rig:
        rig[CLOTH_FRAME] = 0.0
