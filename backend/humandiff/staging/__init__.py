"""Fitting a finished motion into a scene: repeating it, steering it along a path, and setting a crowd going."""
