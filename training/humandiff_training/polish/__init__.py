"""Polishing a data set's Gaussians against pictures of their source meshes."""
