"""Building humans and cameras from stock Blender data, which needs no add-on to play or render."""
