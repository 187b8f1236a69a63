"""Render the scene that `make.py` left in a folder. Runs on Blender's Python, and shares no code with humandiff."""

import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

_SENSOR = 36.0  # millimetres
_SHADE = 0.25  # of the light comes from above, so that a limb's brightness changes as it turns


def material(texture: Path) -> Any:
    result = bpy.data.materials.new(texture.stem)
    result.use_nodes = True
    result.cycles.emission_sampling = "NONE"
    tree = result.node_tree

    def node(kind: str, *inputs: Any, **settings: Any) -> Any:
        made = tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(made, name, value)
        for socket, value in zip(made.inputs, inputs, strict=False):
            if isinstance(value, float):
                socket.default_value = value
            else:
                tree.links.new(value, socket)
        return made.outputs

    colour, alpha = node("TexImage", image=bpy.data.images.load(str(texture)))
    upward = node("SeparateXYZ", node("NewGeometry")["Normal"])["Z"]
    (light,) = node("Math", upward, _SHADE, 1 - _SHADE, operation="MULTIPLY_ADD")
    (solid,) = node("Math", alpha, 0.45, operation="GREATER_THAN")
    (surface,) = node("MixShader", solid, node("BsdfTransparent")[0], node("Emission", colour, light)[0])
    tree.links.new(surface, tree.nodes["Material Output"].inputs["Surface"])
    return result


def main(folder: Path) -> None:
    stage = dict(np.load(folder / "stage.npz"))
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene, meshes = bpy.context.scene, []
    for index in range(stage["meshes"]):
        mesh = bpy.data.meshes.new(str(index))
        mesh.from_pydata(stage[f"vertices{index}"][0].tolist(), [], stage[f"faces{index}"].tolist())
        mesh.uv_layers.new().data.foreach_set("uv", stage[f"uvs{index}"].ravel())
        mesh.shade_smooth()
        mesh.materials.append(material(folder / f"texture{index}.png"))
        scene.collection.objects.link(bpy.data.objects.new(mesh.name, mesh))
        meshes.append(mesh)
    lens = bpy.data.cameras.new("camera")
    lens.sensor_fit, lens.sensor_width = "HORIZONTAL", _SENSOR
    scene.camera = bpy.data.objects.new("camera", lens)
    scene.collection.objects.link(scene.camera)
    render, cycles = scene.render, scene.cycles
    render.engine, render.film_transparent, render.use_persistent_data, render.dither_intensity = (
        "CYCLES",
        True,
        True,
        0,
    )
    render.threads_mode, render.threads, render.image_settings.compression = "FIXED", int(stage["threads"]), 0
    cycles.samples, cycles.max_bounces, cycles.use_denoising, cycles.use_adaptive_sampling = 2, 0, False, False
    cycles.transparent_max_bounces, cycles.pixel_filter_type = 32, "BOX"
    scene.view_settings.view_transform = "Standard"
    for frame, windows in enumerate(stage["windows"]):
        for index, mesh in enumerate(meshes):
            mesh.vertices.foreach_set("co", stage[f"vertices{index}"][frame].ravel())
            mesh.update()
        for camera, (left, top, width, height) in enumerate(windows.tolist()):
            scene.camera.matrix_world = Matrix(np.linalg.inv(stage["viewmats"][camera]) @ np.diag([1, -1, -1, 1]))
            render.resolution_x, render.resolution_y = width, height
            lens.lens = stage["focal"] * _SENSOR / width
            lens.shift_x = (left + width / 2 - stage["centre"][0]) / width
            lens.shift_y = (stage["centre"][1] - top - height / 2) / width
            render.filepath = str(folder / f"{camera}_{frame}.png")
            bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
