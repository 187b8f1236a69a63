"""The manual's pages, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("backend/humandiff/weights/*/*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """Each one's language and text."""
    return _BLOCK.findall(page.read_text("utf-8"))


def prose(page):
    return _BLOCK.sub("", page.read_text("utf-8"))
