"""Small scenes and measurements on them, shared by the tests and benchmarks/in_blender/."""

import json
import math
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

EEVEE = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"
ENGINES = {"cycles": "CYCLES", "eevee": EEVEE}


@contextmanager
def backend_reference(python):
    """Yields a function that calls one of reference.py in the backend's environment, and returns its arrays."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "arrays.npz")
        command = [python, Path(__file__).with_name("reference.py"), output]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

            def call(function, **arguments):
                print(json.dumps([function, arguments], default=str), file=process.stdin, flush=True)
                assert (answer := process.stdout.readline()) == "done\n", answer
                with np.load(output) as arrays:
                    return dict(arrays)

            yield call


def reset():
    """Blender's default scene without its cube."""
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    bpy.data.batch_remove([bpy.data.objects["Cube"], bpy.data.meshes["Cube"]])


def body_of(obj):
    return obj.children[0] if obj.type == "ARMATURE" else obj


def import_clip(path, location=(0, 0, 0), **options):
    """Returns the new human's body."""
    bpy.context.scene.cursor.location = location
    assert bpy.ops.humandiff.import_clip(filepath=str(path), **options) == {"FINISHED"}
    return body_of(bpy.context.active_object)


def posed(body, frame):
    """What the play stage gives at a frame of the timeline: means in world space, quats, scales and sRGB rgba."""
    skipped = [modifier for modifier in body.modifiers if modifier.name == "Draw" or not modifier.show_render]
    for modifier in skipped:
        modifier.show_viewport = False
    bpy.context.scene.frame_set(math.floor(frame), subframe=frame % 1)
    evaluated = body.evaluated_get(bpy.context.evaluated_depsgraph_get())
    fields = {"position": ("vector", 3), "rotation": ("value", 4), "scale": ("vector", 3), "rgba": ("color_srgb", 4)}
    arrays = []
    for name, (field, width) in fields.items():
        arrays.append(np.empty((len(evaluated.data.vertices), width), np.float32))
        evaluated.data.attributes[name].data.foreach_get(field, arrays[-1].ravel())
    world = np.array(evaluated.matrix_world)
    for modifier in skipped:
        modifier.show_viewport = True
    return arrays[0] @ world[:3, :3].T + world[:3, 3], *arrays[1:]


def joints(rig, frames, names=("Hips", "LeftToeBase", "RightToeBase", "LeftHand", "Head")):
    """[T, joints, 3], in world space. Bodies are switched off meanwhile, which is a hundred times as fast."""
    scene, places = bpy.context.scene, []
    bodies = [obj for obj in scene.objects if "humandiff" in obj]
    for body in bodies:
        body.hide_viewport = True
    for frame in frames:
        scene.frame_set(int(frame))
        places.append([rig.matrix_world @ rig.pose.bones[name].head for name in names])
    for body in bodies:
        body.hide_viewport = False
    return np.array(places)


def add_curve(points, closed=False):
    curve = bpy.data.objects.new("Route", bpy.data.curves.new("Route", "CURVE"))
    bpy.context.scene.collection.objects.link(curve)
    curve.data.dimensions = "3D"
    spline = curve.data.splines.new("BEZIER")
    spline.bezier_points.add(len(points) - 1)
    spline.use_cyclic_u = closed
    for knot, point in zip(spline.bezier_points, points, strict=True):
        knot.co, knot.handle_left_type, knot.handle_right_type = point, "AUTO", "AUTO"
    return curve


def aim(eye, target, camera=None):
    camera = camera or bpy.context.scene.camera
    camera.location = eye
    camera.rotation_euler = (Vector(target) - Vector(eye)).to_track_quat("-Z", "Y").to_euler()
    return camera


def configure(engine, width, height, samples, shadows=False):
    scene = bpy.context.scene
    scene.render.engine = ENGINES[engine]
    scene.render.resolution_x, scene.render.resolution_y = width, height
    scene.cycles.samples = scene.eevee.taa_render_samples = samples
    scene.cycles.use_denoising = False
    scene.eevee.use_shadows = shadows  # without a GPU they take a second a sample


def render():
    """[H, W, 4]: the linear values that the engine computed, with premultiplied alpha."""
    settings = bpy.context.scene.render
    with tempfile.TemporaryDirectory() as folder:
        settings.image_settings.file_format, settings.image_settings.color_mode = "OPEN_EXR", "RGBA"
        settings.filepath = str(Path(folder, "render.exr"))
        bpy.ops.render.render(write_still=True)
        image = bpy.data.images.load(settings.filepath)
        pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
        image.pixels.foreach_get(pixels.ravel())
    bpy.data.images.remove(image)
    return pixels[::-1]


def make_exact(body):
    """The settings under which Blender computes what a 3DGS rasteriser does."""
    scene = bpy.context.scene
    body.humandiff_settings.drawing = "FACING"
    body.humandiff_settings.blend_in_srgb = True
    scene.view_settings.view_transform = "Raw"
    scene.render.film_transparent = True
    scene.render.filter_size = scene.cycles.filter_width = 0.01
    scene.cycles.samples = scene.eevee.taa_render_samples = 1


def rasteriser_camera(body):
    """The scene's camera as humandiff takes it, in the human's own space and at unit scale."""
    scene, depsgraph = bpy.context.scene, bpy.context.evaluated_depsgraph_get()
    width, height = (
        side * scene.render.resolution_percentage // 100
        for side in (scene.render.resolution_x, scene.render.resolution_y)
    )
    projection = np.array(scene.camera.calc_matrix_camera(depsgraph, x=width, y=height))
    view = np.diag([1.0, -1, -1, 1]) @ np.array(scene.camera.matrix_world.inverted() @ body.matrix_world)
    view[:3] /= np.linalg.norm(view[0, :3])
    focal = projection[[0, 1], [0, 1]] * (width / 2, height / 2)
    if scene.camera.data.type == "ORTHO":  # a pinhole this far away is as good as parallel
        view[2, 3] += 500
        focal *= view[2, 3] * body.matrix_world.median_scale
    centre = (1 - projection[0, 2]) * width / 2, (1 + projection[1, 2]) * height / 2
    intrinsics = [[focal[0], 0, centre[0]], [0, focal[1], centre[1]], [0, 0, 1]]
    return {"viewmat": view.tolist(), "K": np.array(intrinsics).tolist(), "width": width, "height": height}


def figure_psnr(picture, expected):
    """Decibels, over the pixels that either picture covers."""
    figure = np.maximum(picture[..., 3], expected[..., 3]) > 0.02
    assert figure.sum() > 500
    return -10 * math.log10(np.mean((picture - expected)[figure][:, :3] ** 2))


def sunlight(rotation=(0.8, 0, -0.7)):
    """The default lamp becomes a sun, under a dim sky."""
    lamp = bpy.data.objects["Light"]
    lamp.data.type = "SUN"
    lamp.data.energy, lamp.data.angle, lamp.rotation_euler = 3, 0.01, rotation
    bpy.context.scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.25, 0.3, 0.4, 1)


def add_plane(size, location=(0, 0, 0), rotation=(0, 0, 0), **principled):
    bpy.ops.mesh.primitive_plane_add(size=size, location=location, rotation=rotation)
    material, shader = _material()
    for name, value in principled.items():
        shader.inputs[name.replace("_", " ")].default_value = value
    bpy.context.object.data.materials.append(material)
    return bpy.context.object


def _material():
    material = bpy.data.materials.new("Test")
    if material.node_tree is None:
        material.use_nodes = True
    return material, material.node_tree.nodes["Principled BSDF"]


def mesh_twin(body):
    """An ordinary matte mesh with the shape and colours that the human has now: the skin of its Gaussians' centres."""
    means, _, _, rgba = posed(body, bpy.context.scene.frame_current)
    mesh = bpy.data.meshes.new("Twin")
    mesh.from_pydata(means, [], [])
    mesh.attributes.new("paint", "FLOAT_COLOR", "POINT").data.foreach_set("color_srgb", rgba.ravel())
    twin = bpy.data.objects.new("Twin", mesh)
    bpy.context.collection.objects.link(twin)
    twin.modifiers.new("Skin", "NODES").node_group = _skinning_group()
    smoothing = twin.modifiers.new("Smooth", "SMOOTH")
    smoothing.iterations, smoothing.factor = 12, 0.9
    twin.modifiers.new("Shrink", "DISPLACE").strength = -0.024  # half of it, from the mid level
    twin.data = bpy.data.meshes.new_from_object(twin.evaluated_get(bpy.context.evaluated_depsgraph_get()))
    twin.modifiers.clear()
    twin.data.shade_smooth()
    material, shader = _material()
    paint = material.node_tree.nodes.new("ShaderNodeAttribute")
    paint.attribute_name = "paint"
    material.node_tree.links.new(paint.outputs["Color"], shader.inputs["Base Color"])
    shader.inputs["Specular IOR Level"].default_value = 0
    twin.data.materials.clear()
    twin.data.materials.append(material)
    return twin


def _skinning_group():
    tree = bpy.data.node_groups.new("Skin", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")

    def node(kind, inputs, **settings):
        made = tree.nodes.new(kind)
        for name, value in settings.items():
            setattr(made, name, value)
        for name, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, made.inputs[name])
            else:
                made.inputs[name].default_value = value
        return made.outputs[0] if made.outputs else None

    points = node("NodeGroupInput", {})
    volume = node("GeometryNodePointsToVolume", {"Points": points, "Radius": 0.021, "Voxel Amount": 200})
    paint = node("GeometryNodeInputNamedAttribute", {"Name": "paint"}, data_type="FLOAT_COLOR")
    nearest = node("GeometryNodeSampleNearest", {"Geometry": points})
    paint = node(
        "GeometryNodeSampleIndex", {"Geometry": points, "Value": paint, "Index": nearest}, data_type="FLOAT_COLOR"
    )
    skin = node("GeometryNodeVolumeToMesh", {"Volume": volume, "Threshold": 0.5})
    skin = node(
        "GeometryNodeStoreNamedAttribute", {"Geometry": skin, "Name": "paint", "Value": paint}, data_type="FLOAT_COLOR"
    )
    node("NodeGroupOutput", {"Geometry": skin})
    return tree


def brightness_against_mesh(body):
    """The lit human's mean linear brightness over its mesh twin's, where both cover the pixel."""
    bpy.context.scene.render.film_transparent = True
    body.humandiff_settings.lighting = "SCENE"
    human = render()
    twin = mesh_twin(body)
    body.hide_render = True
    mesh = render()
    body.hide_render = False
    bpy.data.objects.remove(twin)
    both = np.minimum(human[..., 3], mesh[..., 3]) > 0.95
    assert both.sum() > 300
    return human[both][:, :3].mean() / mesh[both][:, :3].mean()
