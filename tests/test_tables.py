"""What a typed or saved table must not hide."""

import re

import pytest

from humandiff import HumanDiffError
from humandiff_training.config import read_config
from humandiff_training.tables import read_table


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a,b\n1,"walks, slowly\n2,runs\n', "quotation marks close"),
        ('a,b\n1,"walks, slowly\n2,"runs, fast"\n3,sits\n', "not valid CSV"),
        ("a;B;b\n1;2;3\n", "two columns named b"),
        ("Title\na;c\n1;2\n", "Add b."),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(HumanDiffError, match=re.escape(cause)):
        read_table(tmp_path / "a.csv", ["a", "b"])


def test_padding_is_dropped(tmp_path):
    (tmp_path / "a.csv").write_text('a,b\n"1" , walks\0\0\n')
    assert read_table(tmp_path / "a.csv", ["a", "b"]) == [(2, {"a": "1", "b": "walks"})]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing yet\n", "is empty"),
        ('\npreset =\u00a0"rigged"\n', r"""Correct 'preset =\xa0"rigged"'"""),
        ("[sampling.look]\nsteps = 5000", "sampling.look.steps is 5000. Make it a whole number from 1 to 1000"),
    ],
)
def test_a_settings_file_is_refused_before_hours_are_spent_on_it(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text, encoding="utf-8")
    with pytest.raises(HumanDiffError, match=re.escape(cause)):
        read_config(str(tmp_path / "a.toml"))
