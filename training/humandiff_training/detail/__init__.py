"""Training the refinement behind `--detail high` against ray-cast pictures of the source meshes."""
