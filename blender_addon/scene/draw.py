"""The second geometry node stage: from one vertex a Gaussian to something that Cycles and EEVEE can render."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import bpy

from ..formats.clip import SH_C0
from . import materials
from .nodes import Socket, Tree, modifier_group

LIT = "Scene Lighting"
LIT_HELP = "Take light and shadow from the scene, like a matte mesh"
ENCODED = "Blend in sRGB"
ENCODED_HELP = "Blend sRGB values, as 3DGS rasterisers do. Right only with the Raw view transform"
GROUP_NAMES = {"SURFACE": "HumanDiff Surface", "FACING": "HumanDiff Camera-Facing", "NATIVE": "HumanDiff Native"}
HAS_NATIVE_SPLATS = bpy.app.version >= (5, 3)

_REACH = 3.0  # standard deviations from a quad's centre to its edge
_SOLID_REACH = 1.25  # the same in Solid mode, which draws the whole quad opaque
_DILATION = 0.3  # pixels², which 3DGS rasterisers add to every projected covariance


@dataclass(frozen=True)
class _Gaussians:
    """The play stage's vertices, and fields on them."""

    vertices: Socket
    rgba: Socket
    lit_normal: Socket
    own_axes: tuple[Socket, Socket]  # X and Y, each one standard deviation long


def group(drawing: str) -> bpy.types.NodeTree:
    """All three groups have the same inputs, so a modifier keeps its values when one replaces another."""
    draw = {"SURFACE": _draw_surface, "FACING": _draw_facing, "NATIVE": _draw_native}[drawing]
    return modifier_group(GROUP_NAMES[drawing], partial(_build, draw))


def _build(draw: Callable[[Tree, _Gaussians], Socket], t: Tree, vertices: Socket) -> Socket:
    lit, encoded = t.add_input(LIT, "NodeSocketBool", LIT_HELP), t.add_input(ENCODED, "NodeSocketBool", ENCODED_HELP)
    rgba = t.switch("RGBA", encoded, t.attribute("rgba", "FLOAT_COLOR"), _with_opacity(t, _srgb(t)))
    rotation, (width, height, _) = (
        t.attribute("rotation", "QUATERNION"),
        t.separate(t.attribute("scale", "FLOAT_VECTOR")),
    )
    sides = t.combine(width, 0, 0), t.combine(0, height, 0), t.combine(0, 0, lit)
    x_axis, y_axis, lit_normal = (t("FunctionNodeRotateVector", side, rotation) for side in sides)
    return draw(t, _Gaussians(vertices, rgba, lit_normal, (x_axis, y_axis)))


def _draw_surface(t: Tree, gaussians: _Gaussians) -> Socket:
    """Quads in each Gaussian's own plane, which are the same from every side."""
    return _by_purpose(t, gaussians, _quads(t, gaussians, gaussians.own_axes, materials.surface()))


def _draw_facing(t: Tree, gaussians: _Gaussians) -> Socket:
    """Projected quads for the camera's rays, and in-plane quads for shadows, mirrors and glass."""
    axes, depth = _project(t)
    facing = _quads(t, gaussians, axes, materials.facing())
    # EEVEE blends faces in their order. Sorting vertices instead would ruin Cycles' motion blur.
    facing = t("GeometryNodeSortElements", facing, named={"Sort Weight": depth}, domain="FACE")
    return _by_purpose(t, gaussians, t.join(facing, _quads(t, gaussians, gaussians.own_axes, materials.indirect())))


def _draw_native(t: Tree, gaussians: _Gaussians) -> Socket:
    coefficients = t.vector("MULTIPLY_ADD", _srgb(t), (1 / SH_C0,) * 3, (-0.5 / SH_C0,) * 3)
    points = t.store(
        t("GeometryNodeMeshToPoints", gaussians.vertices),
        "radiance:base",
        "FLOAT_COLOR",
        _with_opacity(t, coefficients),
    )
    return t("GeometryNodePointsSetType", points, named={"Type": "3D Gaussian Splat"})


def _srgb(t: Tree) -> Socket:
    def encode(linear: Socket) -> Socket:
        curve = t.math("MULTIPLY_ADD", t.math("POWER", linear, 1 / 2.4), 1.055, -0.055)
        return t.switch("FLOAT", t.math("GREATER_THAN", linear, 0.0031308), t.math("MULTIPLY", linear, 12.92), curve)

    return t.combine(*map(encode, t.separate(t.attribute("rgba", "FLOAT_COLOR"))))


def _with_opacity(t: Tree, color: Socket) -> Socket:
    opacity = t.node("FunctionNodeSeparateColor", t.attribute("rgba", "FLOAT_COLOR")).outputs["Alpha"]
    return t("FunctionNodeCombineColor", *t.separate(color), opacity)


def _by_purpose(t: Tree, gaussians: _Gaussians, rendered: Socket) -> Socket:
    """The viewport gets small quads for Solid mode, whose material pushes them out to full size in the other modes."""
    quads = _quads(t, gaussians, gaussians.own_axes, materials.viewport(), _SOLID_REACH)
    return t.switch("GEOMETRY", t("GeometryNodeIsViewport"), rendered, t.join(t.bare_vertex(gaussians.vertices), quads))


def _quads(
    t: Tree, gaussians: _Gaussians, axes: tuple[Socket, Socket], material: bpy.types.Material, reach: float = _REACH
) -> Socket:
    """One quad a Gaussian, spanned by two fields on the vertices. Duplicating is faster than realising instances."""
    index, position = t("GeometryNodeInputIndex"), t("GeometryNodeInputPosition")
    owner = t.integer("DIVIDE", index, 4)
    quad = t.store(t("GeometryNodeMeshGrid", 2 * _REACH, 2 * _REACH, 2, 2), materials.DEVIATIONS, "FLOAT2", position)
    quads = t(
        "GeometryNodeDuplicateElements",
        quad,
        None,
        t("GeometryNodeAttributeDomainSize", gaussians.vertices),
        domain="FACE",
    )
    quads = t.store(quads, "rgba", "FLOAT_COLOR", t.sample(gaussians.vertices, "FLOAT_COLOR", gaussians.rgba, owner))
    normal = t.sample(gaussians.vertices, "FLOAT_VECTOR", gaussians.lit_normal, index)
    quads = t.store(quads, materials.LIT_NORMAL, "FLOAT_VECTOR", normal, domain="FACE")

    centre, x_axis, y_axis = (t.sample(gaussians.vertices, "FLOAT_VECTOR", field, owner) for field in (position, *axes))
    x, y, _ = t.separate(position)
    offset = t.vector("ADD", t.vector("SCALE", x_axis, x), t.vector("SCALE", y_axis, y))
    if reach < _REACH:
        quads = t.store(quads, materials.SPREAD, "FLOAT_VECTOR", t.vector("SCALE", offset, 1 - reach / _REACH))
        offset = t.vector("SCALE", t.attribute(materials.SPREAD, "FLOAT_VECTOR"), reach / (_REACH - reach))
    quads = t("GeometryNodeSetPosition", quads, None, t.vector("ADD", centre, offset))
    return t("GeometryNodeSetMaterial", quads, None, material)


def _project(t: Tree) -> tuple[tuple[Socket, Socket], Socket]:
    """EWA splatting: two axes, parallel to the image, that span a Gaussian's projected covariance; and its depth."""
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
    sides = t.combine(width, shear, 0), t.combine(0, height, 0)
    x_axis, y_axis = (t("FunctionNodeRotateVector", side, placing["Rotation"]) for side in sides)
    return (x_axis, y_axis), z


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
