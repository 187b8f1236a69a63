"""Contact sheets: a grid of pictures with captions."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from humandiff.errors import HumanDiffError

_PAPER, _INK = (246, 246, 247), (32, 34, 38)
_GAP, _FONT_SIZE, _LINE_HEIGHT = 4, 14, 18  # pixels


def contact_sheet(
    rows: Sequence[Sequence[np.ndarray]],  # uint8 pictures, [H, W, 3]
    labels: Sequence[str] | None = None,  # one a row, wrapped beneath it
    columns: int = 1,  # how many rows stand side by side
) -> Image.Image:
    pictures = [picture for row in rows for picture in row]
    if not pictures or any(picture.dtype != np.uint8 or picture.shape[2:] != (3,) for picture in pictures):
        raise HumanDiffError("Cannot make a contact sheet of these. Give one or more uint8 pictures, [H, W, 3].")
    if labels is not None and len(labels) != len(rows):
        raise HumanDiffError(f"The contact sheet has {len(rows)} rows but {len(labels)} labels. Give one for each row.")
    if columns < 1:
        raise HumanDiffError(f"A contact sheet cannot have {columns} columns. Choose 1 or more.")
    height, width = (max(picture.shape[axis] for picture in pictures) for axis in (0, 1))
    row_width = width * max(len(row) for row in rows)
    font = ImageFont.load_default(_FONT_SIZE)
    captions = [_wrap(label, font, row_width - 2 * _GAP) for label in labels or [""] * len(rows)]
    step_x, step_y = row_width + _GAP, height + _LINE_HEIGHT * max(map(len, captions)) + _GAP
    sheet = Image.new(
        "RGB", (_GAP + step_x * min(columns, len(rows)), _GAP + step_y * -(-len(rows) // columns)), _PAPER
    )
    draw = ImageDraw.Draw(sheet)
    for index, (row, caption) in enumerate(zip(rows, captions, strict=True)):
        left, top = _GAP + index % columns * step_x, _GAP + index // columns * step_y
        for place, picture in enumerate(row):
            sheet.paste(Image.fromarray(picture), (left + place * width, top))
        for place, line in enumerate(caption):
            draw.text((left + _GAP, top + height + 1 + place * _LINE_HEIGHT), line, _INK, font)
    return sheet


def _wrap(text: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width: int) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and font.getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
