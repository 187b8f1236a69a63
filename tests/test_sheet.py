import numpy as np
import pytest

from humandiff import HumanDiffError
from humandiff.sheet import contact_sheet

RED, GREEN, BLUE = (np.full((40, 60, 3), color, np.uint8) for color in 255 * np.eye(3))


def corner(sheet, picture):
    places = np.argwhere((np.asarray(sheet) == picture[0, 0]).all(-1))
    assert len(places) == 40 * 60
    return tuple(places[0])


def test_pictures_keep_their_rows_and_order():
    sheet = contact_sheet([[RED, GREEN], [BLUE]])
    red, green, blue = (corner(sheet, picture) for picture in (RED, GREEN, BLUE))
    assert green == (red[0], red[1] + 60) and blue[0] >= red[0] + 40 and blue[1] == red[1]


def test_rows_can_stand_side_by_side():
    sheet = contact_sheet([[RED], [GREEN], [BLUE]], columns=2)
    red, green, blue = (corner(sheet, picture) for picture in (RED, GREEN, BLUE))
    assert green[0] == red[0] < blue[0] and blue[1] == red[1] < green[1]


def test_long_labels_wrap_without_covering_pictures():
    short, long = (contact_sheet([[RED], [BLUE]], [label, ""]) for label in ("walk", "a man walks and then waves"))
    assert long.width == short.width and long.height > short.height
    caption = np.asarray(long)[corner(long, RED)[0] + 40 : corner(long, BLUE)[0]]
    assert caption.min() < 100


@pytest.mark.parametrize(("rows", "labels"), [([], None), ([[RED / 255]], None), ([[RED]], ["one", "two"])])
def test_bad_input_is_refused(rows, labels):
    with pytest.raises(HumanDiffError, match="contact sheet"):
        contact_sheet(rows, labels)
