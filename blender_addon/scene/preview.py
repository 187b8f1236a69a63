"""A stage before the armature that only the viewport runs: fewer, wider Gaussians, for high detail to play well."""

import bpy

from .nodes import Socket, Tree, modifier_group

_FEWEST_VERTICES = 3 * 55_296  # of a human in high detail
# A Gaussian's children follow each other, and a stride that is prime to their number takes each of them in turn.
_STRIDE, _WIDENING = 7, 2.3


def thins(mesh: bpy.types.Mesh) -> bool:
    return len(mesh.vertices) >= _FEWEST_VERTICES


def group() -> bpy.types.NodeTree:
    """For a mesh of N centres, N X-axis tips and N Y-axis tips."""
    return modifier_group("HumanDiff Preview", _build)


def _build(t: Tree, mesh: Socket) -> Socket:
    vertices = t("GeometryNodeAttributeDomainSize", mesh)
    gaussian = t.integer("MODULO", t("GeometryNodeInputIndex"), t.integer("DIVIDE", vertices, 3))
    fewer = t("GeometryNodeDeleteGeometry", mesh, t.integer("MODULO", gaussian, _STRIDE))
    wider = t.store(fewer, "scale", "FLOAT_VECTOR", t.vector("SCALE", t.attribute("scale", "FLOAT_VECTOR"), _WIDENING))
    return t.switch("GEOMETRY", t.math("LESS_THAN", vertices, _FEWEST_VERTICES), wider, mesh)
