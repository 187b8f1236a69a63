"""The materials that turn a quad into a Gaussian. They differ in which rays see them, and in how EEVEE blends them."""

import bpy

from .nodes import Socket, Tree, shared

# Attributes that the draw stage leaves on the quads, beside `rgba`.
DEVIATIONS = "deviations"  # from the Gaussian's centre, along its two axes
LIT_NORMAL = "lit_normal"  # in object space; zero where the human is unlit
SPREAD = "spread"  # from a shrunken quad's corner to the full quad's

_LAYER_DEPTH = 0.03  # metres; quads nearer to each other than this are one surface, and do not shade each other


def surface() -> bpy.types.Material:
    return _material("HumanDiff Surface")


def viewport() -> bpy.types.Material:
    return _material("HumanDiff Viewport", spread=True)


def facing() -> bpy.types.Material:
    return _material("HumanDiff Camera Rays", rays="CAMERA")


def indirect() -> bpy.types.Material:
    return _material("HumanDiff Other Rays", rays="OTHER")


def _material(name: str, rays: str = "ALL", spread: bool = False) -> bpy.types.Material:
    def create(name: str) -> bpy.types.Material:
        material = bpy.data.materials.new(name)
        if material.node_tree is None:  # before Blender 5.0
            material.use_nodes = True
        material.surface_render_method = "BLENDED" if rays == "CAMERA" else "DITHERED"
        material.displacement_method = "DISPLACEMENT"
        material.use_transparent_shadow = True
        if hasattr(material, "cycles"):  # users can switch Cycles off
            material.cycles.emission_sampling = "NONE"  # or every quad would be sampled as a lamp
        material.node_tree.nodes.clear()
        _build(Tree(material.node_tree), rays, spread)
        return material

    return shared(bpy.data.materials, name, create)


def _build(t: Tree, rays: str, spread: bool) -> None:
    rgba, deviations, normal = (
        _attribute(t, "rgba"),
        *(_attribute(t, name)["Vector"] for name in (DEVIATIONS, LIT_NORMAL)),
    )
    path, geometry = t.node("ShaderNodeLightPath").outputs, t.node("ShaderNodeNewGeometry").outputs
    is_camera, is_lit = path["Is Camera Ray"], t.math("GREATER_THAN", t.vector("LENGTH", normal), 0.5)

    falloff = t.math("EXPONENT", t.math("MULTIPLY", t.vector("DOT_PRODUCT", deviations, deviations), -0.5))
    alpha = t.math("MULTIPLY", falloff, rgba["Alpha"])
    if rays != "ALL":
        alpha = t.math("MULTIPLY", alpha, is_camera if rays == "CAMERA" else t.math("SUBTRACT", 1, is_camera))

    normal = _to_world(t, normal, "NORMAL")
    normal = t.vector("SCALE", normal, t.math("SIGN", t.vector("DOT_PRODUCT", normal, geometry["Incoming"])))
    lit = t("ShaderNodeBsdfDiffuse", rgba["Color"], named={"Normal": normal})
    shaded = t("ShaderNodeMixShader", is_lit, t("ShaderNodeEmission", rgba["Color"]), lit)

    # In Cycles a ray stops at a quad with the probability alpha. That converges to the same picture as blending,
    # but lights one quad a sample instead of dozens. Unlit camera-facing quads blend, to be exact in one sample.
    layer_depth = t.vector("LENGTH", _to_world(t, (0, 0, _LAYER_DEPTH), "VECTOR"))
    is_apart = t.math("MAXIMUM", is_camera, t.math("GREATER_THAN", path["Ray Length"], layer_depth))
    dice = t("ShaderNodeTexWhiteNoise", geometry["Position"])
    stops = t.math("MULTIPLY", t.math("GREATER_THAN", alpha, dice), is_apart)
    if rays == "CAMERA":
        stops = t("ShaderNodeMix", is_lit, alpha, stops)

    outward = _to_world(t, _attribute(t, SPREAD)["Vector"], "VECTOR") if spread else None
    # EEVEE has no rays to measure, so in its shadow maps each quad steps back from the lamp instead.
    step_back = t.math("MULTIPLY", t.math("MULTIPLY", path["Is Shadow Ray"], layer_depth), -1)
    biased = t.vector("MULTIPLY_ADD", geometry["Incoming"], step_back, outward)
    for engine, coverage, displacement in (("EEVEE", alpha, biased), ("CYCLES", stops, outward)):
        shader = t("ShaderNodeMixShader", coverage, t("ShaderNodeBsdfTransparent"), shaded)
        t.node("ShaderNodeOutputMaterial", shader, None, displacement, target=engine)


def _attribute(t: Tree, name: str) -> bpy.types.NodeOutputs:
    return t.node("ShaderNodeAttribute", attribute_name=name).outputs


def _to_world(t: Tree, vector: Socket, kind: str) -> Socket:
    return t("ShaderNodeVectorTransform", vector, vector_type=kind, convert_from="OBJECT", convert_to="WORLD")
