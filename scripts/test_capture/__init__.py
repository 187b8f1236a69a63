"""Test captures: wardrobe meshes filmed by Blender, in the layouts of real data sets. See docs/captures.md."""
