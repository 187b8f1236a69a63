"""The wardrobe source: anny bodies dressed in MakeHuman assets and turned into Gaussians."""
