"""The second geometry node stage: from one vertex a Gaussian to something that Cycles and EEVEE can render."""

from collections.abc import Callable
from functools import partial

import bpy

from ..formats.clip import SH_C0
from . import materials
from .nodes import Socket, Tree, modifier_group

LIT = "Scene Lighting"
ENCODED = "Blend in sRGB"
GROUP_NAMES = {"SURFACE": "HumanDiff Surface", "FACING": "HumanDiff Camera-Facing", "NATIVE": "HumanDiff Native"}
HAS_NATIVE_SPLATS = bpy.app.version >= (5, 3)

_REACH = 3.0  # standard deviations from a quad's centre to its edge
_SOLID_REACH = 1.25  # the same in Solid mode, which draws the whole quad opaque
_DILATION = 0.3  # pixels², which 3DGS rasterisers add to every projected covariance


def group(drawing: str) -> bpy.types.NodeTree:
    """All three groups have the same inputs, so a modifier keeps its values when one replaces another."""
    draw = {"SURFACE": _draw_surface, "FACING": _draw_facing, "NATIVE": _draw_native}[drawing]
    return modifier_group(GROUP_NAMES[drawing], partial(_build, draw))


def _build(draw: Callable[[Tree, Socket, Socket, Socket], Socket], t: Tree, vertices: Socket) -> Socket:
    lit = t.add_input(
        LIT, "NodeSocketBool", "Shade the human with the scene's lights, instead of showing its own colours"
    )
    encoded = t.add_input(
        ENCODED, "NodeSocketBool", "Blend sRGB values, as 3DGS rasterisers do. Right only with the Raw view transform"
    )
    return draw(t, vertices, lit, encoded)


def _draw_surface(t: Tree, vertices: Socket, lit: Socket, encoded: Socket) -> Socket:
    """Quads in each Gaussian's own plane, which are the same from every side."""
    vertices = _with_shading(t, vertices, lit, encoded)
    rendered = _in_plane_quads(t, vertices, _REACH, materials.surface())
    return t.switch("GEOMETRY", t("GeometryNodeIsViewport"), rendered, _viewport_quads(t, vertices))


def _draw_facing(t: Tree, vertices: Socket, lit: Socket, encoded: Socket) -> Socket:
    """Projected quads for the camera's rays, and in-plane quads for shadows, mirrors and glass."""
    vertices = _with_shading(t, vertices, lit, encoded)
    rendered = t.node("GeometryNodeJoinGeometry", _facing_quads(t, vertices))
    t.tree.links.new(_in_plane_quads(t, vertices, _REACH, materials.indirect()), rendered.inputs[0])
    return t.switch("GEOMETRY", t("GeometryNodeIsViewport"), rendered.outputs[0], _viewport_quads(t, vertices))


def _draw_native(t: Tree, vertices: Socket, lit: Socket, encoded: Socket) -> Socket:
    coefficients = t.vector("MULTIPLY_ADD", _srgb(t), (1 / SH_C0,) * 3, (-0.5 / SH_C0,) * 3)
    points = t.store(
        t("GeometryNodeMeshToPoints", vertices), "radiance:base", "FLOAT_COLOR", _with_opacity(t, coefficients)
    )
    return t("GeometryNodePointsSetType", points, named={"Type": "3D Gaussian Splat"})


def _with_shading(t: Tree, vertices: Socket, lit: Socket, encoded: Socket) -> Socket:
    recoded = t.store(vertices, "rgba", "FLOAT_COLOR", _with_opacity(t, _srgb(t)))
    vertices = t.switch("GEOMETRY", encoded, vertices, recoded)
    normal = t("FunctionNodeRotateVector", (0, 0, 1), t.attribute("rotation", "QUATERNION"))
    return t.store(vertices, materials.LIT_NORMAL, "FLOAT_VECTOR", t.vector("SCALE", normal, lit))


def _srgb(t: Tree) -> Socket:
    def encode(linear: Socket) -> Socket:
        curve = t.math("MULTIPLY_ADD", t.math("POWER", linear, 1 / 2.4), 1.055, -0.055)
        return t.switch("FLOAT", t.math("GREATER_THAN", linear, 0.0031308), t.math("MULTIPLY", linear, 12.92), curve)

    return t.combine(*map(encode, t.separate(t.attribute("rgba", "FLOAT_COLOR"))))


def _with_opacity(t: Tree, color: Socket) -> Socket:
    opacity = t.node("FunctionNodeSeparateColor", t.attribute("rgba", "FLOAT_COLOR")).outputs["Alpha"]
    return t("FunctionNodeCombineColor", *t.separate(color), opacity)


def _instances(t: Tree, vertices: Socket, reach: float, material: bpy.types.Material) -> Socket:
    quad = t("GeometryNodeMeshGrid", 2 * reach, 2 * reach, 2, 2)
    corner = t.vector("SCALE", t("GeometryNodeInputPosition"), _REACH / reach)
    quad = t.store(quad, materials.DEVIATIONS, "FLOAT_VECTOR", corner)
    quad = t("GeometryNodeSetMaterial", quad, None, material)
    placing = {"Rotation": t.attribute("rotation", "QUATERNION"), "Scale": t.attribute("scale", "FLOAT_VECTOR")}
    return t("GeometryNodeInstanceOnPoints", vertices, named={"Instance": quad, **placing})


def _realize(t: Tree, instances: Socket) -> Socket:
    for name in ("rotation", "scale"):
        instances = t("GeometryNodeRemoveAttribute", instances, named={"Name": name})
    return t("GeometryNodeRealizeInstances", instances)


def _in_plane_quads(t: Tree, vertices: Socket, reach: float, material: bpy.types.Material) -> Socket:
    return _realize(t, _instances(t, vertices, reach, material))


def _viewport_quads(t: Tree, vertices: Socket) -> Socket:
    """Small quads for Solid mode, whose material pushes the corners out to full size in the other modes."""
    quads = _in_plane_quads(
        t,
        t.store(vertices, materials.SPREAD, "FLOAT_VECTOR", t("GeometryNodeInputPosition")),
        _SOLID_REACH,
        materials.viewport(),
    )
    outward = t.vector("SUBTRACT", t("GeometryNodeInputPosition"), t.attribute(materials.SPREAD, "FLOAT_VECTOR"))
    return t.store(quads, materials.SPREAD, "FLOAT_VECTOR", t.vector("SCALE", outward, _REACH / _SOLID_REACH - 1))


def _facing_quads(t: Tree, vertices: Socket) -> Socket:
    """EWA splatting: each quad is parallel to the image, and spans its Gaussian's projected covariance."""
    camera = t("GeometryNodeInputActiveCamera")
    placing = t.node("GeometryNodeObjectInfo", camera, transform_space="RELATIVE").outputs
    lens = t.node("GeometryNodeCameraInfo", camera).outputs
    orthographic, to_camera = lens["Is Orthographic"], t("FunctionNodeInvertRotation", placing["Rotation"])
    position = t("GeometryNodeInputPosition")
    x, y, z = t.separate(t("FunctionNodeRotateVector", t.vector("SUBTRACT", position, placing["Location"]), to_camera))

    # The rows of the projection's Jacobian, taken into the Gaussian's unit space.
    in_camera = t("FunctionNodeRotateRotation", t.attribute("rotation", "QUATERNION"), to_camera)
    to_gaussian, scale = t("FunctionNodeInvertRotation", in_camera), t.attribute("scale", "FLOAT_VECTOR")
    slope = t.switch("FLOAT", orthographic, t.math("DIVIDE", -1, z), 0)
    rows = t.combine(1, 0, t.math("MULTIPLY", x, slope)), t.combine(0, 1, t.math("MULTIPLY", y, slope))
    u, v = (t.vector("MULTIPLY", t("FunctionNodeRotateVector", row, to_gaussian), scale) for row in rows)

    zoom = t("FunctionNodeSeparateMatrix", lens["Projection Matrix"])
    depth = t.switch("FLOAT", orthographic, z, _local_metre(t))
    pixel = t.math("DIVIDE", t.math("MULTIPLY", depth, 2), t.math("MULTIPLY", zoom, _render_width(t)))
    dilation = t.math("MULTIPLY", t.math("MULTIPLY", pixel, pixel), _DILATION)
    uu, vv = (t.math("ADD", t.vector("DOT_PRODUCT", row, row), dilation) for row in (u, v))

    # Cholesky's factor rather than the eigenvectors, whose sudden turns would smear under motion blur.
    width = t.math("SQRT", uu)
    shear = t.math("DIVIDE", t.vector("DOT_PRODUCT", u, v), width)
    height = t.math("SQRT", t.math("SUBTRACT", vv, t.math("MULTIPLY", shear, shear)))
    factor = t(
        "FunctionNodeCombineMatrix", named={"Column 1 Row 1": width, "Column 1 Row 2": shear, "Column 2 Row 2": height}
    )
    transform = t(
        "FunctionNodeMatrixMultiply", t("FunctionNodeCombineTransform", position, placing["Rotation"]), factor
    )
    instances = t(
        "GeometryNodeSetInstanceTransform", _instances(t, vertices, _REACH, materials.facing()), None, transform
    )
    # EEVEE blends faces in their order. Sorting vertices instead would ruin Cycles' motion blur.
    return t("GeometryNodeSortElements", _realize(t, instances), named={"Sort Weight": z}, domain="FACE")


def _local_metre(t: Tree) -> Socket:
    scale = t.node("GeometryNodeObjectInfo", t("GeometryNodeSelfObject")).outputs["Scale"]
    return t.math("DIVIDE", 3**0.5, t.vector("LENGTH", scale))


def _render_width(t: Tree) -> Socket:
    """Pixels. No node knows it, and a driver this simple runs with scripts disabled."""
    width = t("ShaderNodeValue")
    driver = width.driver_add("default_value").driver
    for name in ("resolution_x", "resolution_percentage"):
        variable = driver.variables.new()
        variable.name, variable.type = name, "CONTEXT_PROP"
        variable.targets[0].context_property, variable.targets[0].data_path = "ACTIVE_SCENE", f"render.{name}"
    driver.expression = "resolution_x * resolution_percentage / 100"
    return width
