"""Reading clips and PLY sequences with numpy. Nothing here imports bpy."""
