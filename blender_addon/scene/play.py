"""The first geometry node stage: from an object's mesh to one vertex a Gaussian, posed for the current frame.

Each vertex has a `rotation`, a `scale` and an `rgba` of linear colour and opacity.
"""

import bpy

from .nodes import Socket, Tree, modifier_group

AXIS_LENGTH = 0.01  # metres from a Gaussian's centre to the two vertices that carry its X and Y axes
CLIP_FRAME = "Clip Frame"
GAUSSIANS = "Gaussians"


def skinned_group() -> bpy.types.NodeTree:
    """For a mesh of N centres, N X-axis tips and N Y-axis tips that an armature has deformed."""
    return modifier_group("HumanDiff Skinned", _build_skinned)


def frames_group() -> bpy.types.NodeTree:
    """For a mesh that holds the N Gaussians of every frame, one frame after another."""
    return modifier_group("HumanDiff Frames", _build_frames)


def _build_skinned(t: Tree, mesh: Socket) -> Socket:
    count = t.integer("DIVIDE", t("GeometryNodeAttributeDomainSize", mesh), 3)
    centre = t("GeometryNodeInputIndex")
    x_tip, y_tip = (t.integer("MULTIPLY_ADD", count, block, centre) for block in (1, 2))
    position, rest = t("GeometryNodeInputPosition"), t.attribute("rest_position", "FLOAT_VECTOR")

    def axis(field: Socket, tip: Socket) -> Socket:
        return t.vector("SUBTRACT", *(t.sample(mesh, "FLOAT_VECTOR", field, index) for index in (tip, centre)))

    x_axis = axis(position, x_tip)
    normal = t.vector("CROSS_PRODUCT", x_axis, axis(position, y_tip))
    rotation = t("FunctionNodeAxesToRotation", normal, x_axis, primary_axis="Z", secondary_axis="X")
    # Apply Scale stretches the vertices but no attribute, so the axes' length at rest tells how much.
    growth = t.math("DIVIDE", t.vector("LENGTH", axis(rest, x_tip)), AXIS_LENGTH)
    scale = t.vector("SCALE", t.sample(mesh, "FLOAT_VECTOR", t.attribute("scale", "FLOAT_VECTOR"), centre), growth)
    rgba = t.sample(mesh, "FLOAT_COLOR", t.attribute("rgba", "FLOAT_COLOR"), centre)
    return _gaussians(t, mesh, count, t.sample(mesh, "FLOAT_VECTOR", position, centre), rotation, scale, rgba)


def _build_frames(t: Tree, mesh: Socket) -> Socket:
    frame = t.add_input(CLIP_FRAME, "NodeSocketFloat", "The stored frame to show, from 0. Fractions blend two frames")
    count = t.add_input(GAUSSIANS, "NodeSocketInt", "How many Gaussians each stored frame has")
    last = t.integer("SUBTRACT", t.integer("DIVIDE", t("GeometryNodeAttributeDomainSize", mesh), count), 1)
    frame = t("ShaderNodeClamp", frame, 0, last)
    # Integer nodes, because floats cannot count past 2²⁴ vertices.
    index = t("GeometryNodeInputIndex")
    before, after = (t.integer("MULTIPLY_ADD", t.math(way, frame), count, index) for way in ("FLOOR", "CEIL"))
    fraction = t.math("FRACT", frame)

    def blend(name: str, kind: str, mixed_as: str) -> Socket:
        field = t.attribute(name, kind)
        ends = (t.sample(mesh, kind, field, end) for end in (before, after))
        return t("ShaderNodeMix", fraction, *ends, data_type=mixed_as)

    return _gaussians(
        t,
        mesh,
        count,
        blend("position", "FLOAT_VECTOR", "VECTOR"),
        blend("rotation", "QUATERNION", "ROTATION"),
        blend("scale", "FLOAT_VECTOR", "VECTOR"),
        t.sample(mesh, "FLOAT_COLOR", t.attribute("rgba", "FLOAT_COLOR"), before),
    )


def _gaussians(
    t: Tree, mesh: Socket, count: Socket, position: Socket, rotation: Socket, scale: Socket, rgba: Socket
) -> Socket:
    # Fresh vertices: deleting the spare ones would copy every vertex group, which takes ten times as long.
    others = t("GeometryNodePointsToVertices", t("GeometryNodePoints", t.integer("SUBTRACT", count, 1)))
    vertices = t("GeometryNodeSetPosition", t.join(t.bare_vertex(mesh), others), None, position)
    vertices = t.store(vertices, "rotation", "QUATERNION", rotation)
    vertices = t.store(vertices, "scale", "FLOAT_VECTOR", scale)
    return t.store(vertices, "rgba", "FLOAT_COLOR", rgba)
