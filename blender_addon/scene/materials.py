"""The materials that turn a quad into a Gaussian. They differ in which rays see them, and in how EEVEE blends them."""

from collections.abc import Callable

import bpy

from .nodes import Socket, Tree, shared

# Attributes that the draw stage leaves on the quads, beside `rgba`.
DEVIATIONS = "deviations"  # from the Gaussian's centre, along its two axes
LIT_NORMAL = "lit_normal"  # in object space; zero where the human is unlit
SPREAD = "spread"  # from a shrunken quad's corner to the full quad's

_LAYER_DEPTH = 0.03  # metres; quads nearer to each other than this are one surface, and do not shade each other


def surface() -> bpy.types.Material:
    return _material("HumanDiff Surface", "DITHERED", lambda t: 1.0)


def viewport() -> bpy.types.Material:
    return _material("HumanDiff Viewport", "DITHERED", lambda t: 1.0, spread=True)


def facing() -> bpy.types.Material:
    return _material("HumanDiff Camera Rays", "BLENDED", lambda t: _ray(t, "Is Camera Ray"))


def indirect() -> bpy.types.Material:
    return _material("HumanDiff Other Rays", "DITHERED", lambda t: t.math("SUBTRACT", 1, _ray(t, "Is Camera Ray")))


def _material(
    name: str, blending: str, visibility: Callable[[Tree], Socket], spread: bool = False
) -> bpy.types.Material:
    def create(name: str) -> bpy.types.Material:
        material = bpy.data.materials.new(name)
        if material.node_tree is None:  # before Blender 5.0
            material.use_nodes = True
        material.surface_render_method = blending
        material.use_transparent_shadow = True
        material.cycles.emission_sampling = "NONE"  # or every quad would be sampled as a lamp
        material.node_tree.nodes.clear()
        t = Tree(material.node_tree)
        displacement = None
        if spread:
            material.displacement_method = "DISPLACEMENT"
            displacement = _to_world(t, _attribute(t, SPREAD)["Vector"], "VECTOR")
        t.node("ShaderNodeOutputMaterial", _gaussian(t, visibility(t)), None, displacement)
        return material

    return shared(bpy.data.materials, name, create)


def _gaussian(t: Tree, visibility: Socket) -> Socket:
    rgba, deviations = _attribute(t, "rgba"), _attribute(t, DEVIATIONS)["Vector"]
    falloff = t.math("EXPONENT", t.math("MULTIPLY", t.vector("DOT_PRODUCT", deviations, deviations), -0.5))
    is_apart = t.math("MAXIMUM", _ray(t, "Is Camera Ray"), t.math("GREATER_THAN", _ray(t, "Ray Length"), _LAYER_DEPTH))
    alpha = t.math("MULTIPLY", t.math("MULTIPLY", falloff, rgba["Alpha"]), t.math("MULTIPLY", visibility, is_apart))

    normal = _attribute(t, LIT_NORMAL)["Vector"]
    is_lit = t.math("GREATER_THAN", t.vector("LENGTH", normal), 0.5)
    normal = _to_world(t, normal, "NORMAL")
    facing_viewer = t.vector("DOT_PRODUCT", normal, t.node("ShaderNodeNewGeometry").outputs["Incoming"])
    normal = t.vector("SCALE", normal, t.math("SIGN", facing_viewer))
    lit = t("ShaderNodeBsdfDiffuse", rgba["Color"], named={"Normal": normal})
    shaded = t("ShaderNodeMixShader", is_lit, t("ShaderNodeEmission", rgba["Color"]), lit)
    return t("ShaderNodeMixShader", alpha, t("ShaderNodeBsdfTransparent"), shaded)


def _attribute(t: Tree, name: str) -> bpy.types.NodeOutputs:
    return t.node("ShaderNodeAttribute", attribute_name=name).outputs


def _ray(t: Tree, output: str) -> Socket:
    return t.node("ShaderNodeLightPath").outputs[output]


def _to_world(t: Tree, vector: Socket, kind: str) -> Socket:
    return t("ShaderNodeVectorTransform", vector, vector_type=kind, convert_from="OBJECT", convert_to="WORLD")
