"""The few scene and viewport settings that Gaussians need. Colour management is the user's."""

import bpy

# A ray crosses dozens of faint quads. With Cycles' defaults it ends among them, which leaves dark blotches and noise.
_CYCLES_MINIMA = {"transparent_max_bounces": 256, "min_transparent_bounces": 256}


def prepare(context: bpy.types.Context) -> list[str]:
    """Make a scene ready for a new human. Returns what changed, in words."""
    return raise_bounces(context.scene) + _show_colors(context.window_manager)


def lacks_bounces(scene: bpy.types.Scene) -> bool:
    return hasattr(scene, "cycles") and any(
        getattr(scene.cycles, name) < minimum for name, minimum in _CYCLES_MINIMA.items()
    )


def raise_bounces(scene: bpy.types.Scene) -> list[str]:
    if not lacks_bounces(scene):
        return []
    for name, minimum in _CYCLES_MINIMA.items():
        setattr(scene.cycles, name, max(getattr(scene.cycles, name), minimum))
    return ["Raised Cycles' transparent bounces, which Gaussians need."]


def _show_colors(window_manager: bpy.types.WindowManager) -> list[str]:
    """A Solid mode that the user has set to something else stays as it is."""
    areas = [area for window in window_manager.windows for area in window.screen.areas if area.type == "VIEW_3D"]
    plain = [area.spaces.active.shading for area in areas if area.spaces.active.shading.color_type == "MATERIAL"]
    for shading in plain:
        shading.color_type = "VERTEX"
    return ["Solid mode now shows colour attributes."] if plain else []
