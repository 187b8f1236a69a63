"""Time humandiff through the command line, Python and Blender, and print the tables of docs/performance.md."""

import argparse
import re
import runpy
import sys
from pathlib import Path

from benchmarks import ROOT
from benchmarks.report import markdown
from benchmarks.sections import DEFAULT, SECTIONS, STUDIES, run_apart

_PAGE = ROOT / "docs" / "performance.md"
_PRINTED = re.compile(r"(?<=<!-- printed -->\n).*(?=<!-- end of printed -->)", re.DOTALL)


def main() -> None:
    if sys.argv[1:] and sys.argv[1] in STUDIES:
        runpy.run_module(f"benchmarks.{sys.argv.pop(1).replace('-', '_')}", run_name="__main__", alter_sys=True)
        return
    epilog = f"A study runs alone, with its own arguments: python -m benchmarks {{{','.join(STUDIES)}}} ..."
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=epilog)
    extra = [name for name in SECTIONS if name not in DEFAULT]
    parser.add_argument("sections", nargs="*", help=f"by default {', '.join(DEFAULT)}; also {', '.join(extra)}")
    parser.add_argument("--device", default="cpu", help="where to generate and train")
    parser.add_argument("--sources", type=Path, help="holds wardrobe/ and motions/; by default `dataset example`'s")
    parser.add_argument("--write", action="store_true", help="also put the tables into docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(sorted(unknown))}")
    names = options.sections or DEFAULT
    if options.write and not set(names) >= set(DEFAULT):
        parser.error("--write replaces every table, so it needs all of the default sections")
    tables = markdown([run_apart(name, options) for name in names])
    print(tables)
    if options.write:
        _PAGE.write_text(_PRINTED.sub(lambda _: f"\n{tables}\n\n", _PAGE.read_text("utf-8")), "utf-8")


main()
