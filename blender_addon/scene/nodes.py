"""Writing node trees as expressions, and reaching a modifier's inputs in every Blender version."""

from collections.abc import Callable
from typing import Any

import bpy

Socket = Any  # an output socket, or a constant for an input
_VERSION_KEY = "humandiff_version"
_VERSION = 1  # raise it when a tree changes, so that new humans in old files do not reuse the old tree


class Tree:
    def __init__(self, tree: bpy.types.NodeTree) -> None:
        self.tree = tree
        self._columns: dict[str, int] = {}
        self._heights: dict[int, int] = {}

    def node(
        self, kind: str, *inputs: Socket, named: dict[str, Socket] | None = None, **settings: Any
    ) -> bpy.types.Node:
        """Add a node. `inputs` fill its available sockets in order, and None skips one."""
        node = self.tree.nodes.new(kind)
        for name, value in settings.items():
            setattr(node, name, value)
        sockets = [socket for socket in node.inputs if socket.enabled]
        by_name = {socket.name: socket for socket in reversed(sockets)}
        column = 0
        for socket, value in [
            *zip(sockets, inputs, strict=False),
            *((by_name[k], v) for k, v in (named or {}).items()),
        ]:
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, socket)
                column = max(column, self._columns[value.node.name] + 1)
            elif value is not None:
                socket.default_value = value
        row = self._heights.get(column, 0)
        self._columns[node.name], self._heights[column] = column, row + 1
        node.location = (220 * column, -240 * row)
        return node

    def __call__(self, kind: str, *inputs: Socket, named: dict[str, Socket] | None = None, **settings: Any) -> Socket:
        """Add a node, and return its first output."""
        return next(s for s in self.node(kind, *inputs, named=named, **settings).outputs if s.enabled)

    def math(self, operation: str, *inputs: Socket, clamp: bool = False) -> Socket:
        return self("ShaderNodeMath", *inputs, operation=operation, use_clamp=clamp)

    def integer(self, operation: str, *inputs: Socket) -> Socket:
        return self("FunctionNodeIntegerMath", *inputs, operation=operation)

    def vector(self, operation: str, *inputs: Socket) -> Socket:
        return self("ShaderNodeVectorMath", *inputs, operation=operation)

    def combine(self, x: Socket, y: Socket, z: Socket) -> Socket:
        return self("ShaderNodeCombineXYZ", x, y, z)

    def separate(self, vector: Socket) -> list[Socket]:
        return list(self.node("ShaderNodeSeparateXYZ", vector).outputs)

    def switch(self, kind: str, condition: Socket, if_false: Socket, if_true: Socket) -> Socket:
        return self("GeometryNodeSwitch", condition, if_false, if_true, input_type=kind)

    def attribute(self, name: str, kind: str) -> Socket:
        return self("GeometryNodeInputNamedAttribute", name, data_type=kind)

    def store(self, geometry: Socket, name: str, kind: str, value: Socket, domain: str = "POINT") -> Socket:
        return self("GeometryNodeStoreNamedAttribute", geometry, None, name, value, data_type=kind, domain=domain)

    def sample(self, geometry: Socket, kind: str, value: Socket, index: Socket) -> Socket:
        return self("GeometryNodeSampleIndex", geometry, value, index, data_type=kind)

    def join(self, first: Socket, second: Socket) -> Socket:
        node = self.node("GeometryNodeJoinGeometry", second)
        self.tree.links.new(first, node.inputs[0])
        return node.outputs[0]

    def bare_vertex(self, mesh: Socket) -> Socket:
        """The first vertex alone. Joined in front of new geometry, it passes on which colour attribute is active.

        Solid mode shows only the active one, and no node can set it.
        """
        vertex = self("GeometryNodeDeleteGeometry", mesh, self("GeometryNodeInputIndex"))
        if bpy.app.version >= (5, 0):
            return self("GeometryNodeRemoveAttribute", vertex, named={"Pattern Mode": "Wildcard", "Name": "*"})
        return self("GeometryNodeRemoveAttribute", vertex, named={"Name": "*"}, pattern_mode="WILDCARD")

    def add_input(self, name: str, kind: str, description: str = "") -> Socket:
        self.tree.interface.new_socket(name, description=description, socket_type=kind)
        return self.node("NodeGroupInput").outputs[name]

    def set_output(self, name: str, kind: str, value: Socket) -> None:
        self.tree.interface.new_socket(name, in_out="OUTPUT", socket_type=kind)
        self.node("NodeGroupOutput", value)


def shared(blocks: bpy.types.bpy_prop_collection, name: str, create: Callable[[str], bpy.types.ID]) -> bpy.types.ID:
    """The data block that all humans in the file share, made on first use."""
    for block in blocks:
        if block.name.startswith(name) and block.get(_VERSION_KEY) == _VERSION and not block.library:
            return block
    block = create(name)
    block[_VERSION_KEY] = _VERSION
    return block


def modifier_group(name: str, build: Callable[[Tree, Socket], Socket]) -> bpy.types.NodeTree:
    """The shared geometry node group whose output `build` computes from its input."""

    def create(name: str) -> bpy.types.NodeTree:
        tree = Tree(bpy.data.node_groups.new(name, "GeometryNodeTree"))
        tree.set_output("Geometry", "NodeSocketGeometry", build(tree, tree.add_input("Geometry", "NodeSocketGeometry")))
        return tree.tree

    return shared(bpy.data.node_groups, name, create)


def input_property(modifier: bpy.types.Modifier, name: str) -> tuple[bpy.types.bpy_struct, str]:
    """The owner and name of an input's property, as `layout.prop` and `keyframe_insert` take them."""
    identifier = modifier.node_group.interface.items_tree[name].identifier
    if hasattr(modifier, "properties"):  # from Blender 5.2 on
        return getattr(modifier.properties.inputs, identifier), "value"
    return modifier, f'["{identifier}"]'


def input_path(modifier: bpy.types.Modifier, name: str) -> str:
    owner, key = input_property(modifier, name)
    return owner.path_from_id() + (key if key.startswith("[") else f".{key}")


def get_input(modifier: bpy.types.Modifier, name: str) -> Any:
    owner, key = input_property(modifier, name)
    return owner.path_resolve(key)


def set_input(modifier: bpy.types.Modifier, name: str, value: Any) -> None:
    setattr(*input_property(modifier, name), value)
    modifier.id_data.update_tag()
