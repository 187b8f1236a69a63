"""A tiny wardrobe and a few motions, made in code, for trying the whole pipeline with no outside data."""

from pathlib import Path

from humandiff_training.folders import claim_folder


def write_example(folder: Path) -> None:
    from humandiff_training.example.motions import write_example_motions
    from humandiff_training.example.wardrobe import write_example_wardrobe

    with claim_folder(folder, "example.json", {"version": 1}):
        write_example_wardrobe(folder / "wardrobe")
        write_example_motions(folder / "motions")
