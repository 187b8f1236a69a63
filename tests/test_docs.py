"""The manual's examples, taken from its Markdown and run as a reader would: a page at a time, from the top."""

import re
import shlex
import shutil
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from urllib.parse import unquote

import pytest
import typer

import humandiff.generator
from bvh_families import FAMILIES, lively_walk, write_family
from humandiff import cli
from humandiff_training.config import read_config
from humandiff_training.evaluation.prompts import read_prompts
from manual import PAGES, ROOT, blocks, prose

LIGHT = ("generate", "refine", "render", "export", "info")  # the others take minutes, so they are only parsed
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def commands(shell):
    """The arguments of each `humandiff` command, however it is started."""
    for line in shell.replace("\\\n", " ").splitlines():
        words = shlex.split(re.sub(r"(^|\s)#.*", "", line))
        for start in {"humandiff", "scripts/run.py"} & set(words):
            yield words[words.index(start) + 1 :]


def without_work(command):
    command.callback = lambda **_: None
    for subcommand in getattr(command, "commands", {}).values():
        without_work(subcommand)
    return command


@pytest.fixture(scope="module")
def run():
    """Runs a command, or only parses it."""
    for entry_point in entry_points(group="humandiff.commands"):
        entry_point.load()(cli.app)
    real, parser = typer.main.get_command(cli.app), without_work(typer.main.get_command(cli.app))
    return lambda arguments, really: (real if really else parser).main(arguments, "humandiff", standalone_mode=False)


@pytest.fixture(scope="module")
def load():
    """A model is loaded once for all pages. Examples that name no level of detail get the quicker one."""
    return cache(partial(humandiff.generator.load, detail="standard"))


@pytest.fixture(scope="module")
def readers_files(generator, tmp_path_factory):
    """What pages take for granted."""
    folder = tmp_path_factory.mktemp("given")
    generator.generate("a woman in a red dress waves").save(folder / "wave.npz")
    write_family(folder / "dance.bvh", lively_walk(), FAMILIES["Unreal"])
    return folder


@each_page
def test_examples_work(page, run, load, generator, readers_files, tmp_path, monkeypatch):
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(humandiff.generator, "load", load)
    names, unmade = {"generator": generator}, set()
    for language, text in blocks(page):
        if language == "python" and "bpy." not in text:  # tests/blender runs the others
            exec(compile(text, str(page), "exec"), names)
        elif language == "toml":
            Path("example.toml").write_text(text)
            (read_config if "preset" in text else read_prompts)("example.toml")
        for arguments in commands(text) if language == "sh" else ():
            really = arguments[0] in LIGHT and not unmade & set(arguments)
            output = arguments[arguments.index("-o") + 1] if "-o" in arguments else None
            assert not run(arguments, really), arguments
            if not really:
                unmade.add(output)
            elif output:
                assert any(Path().glob(re.sub(r"#*(\.\w+)$", r"*\1", output))), arguments


def test_a_misspelt_option_in_a_heavy_command_would_be_caught(run):
    (arguments,) = commands("torchrun --no-python humandiff train rigged \\\n  --date data -o run  # a comment")
    with pytest.raises(typer.TyperException, match="--date"):
        run(arguments, really=False)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / unquote(name) if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@each_page
def test_the_scripts_tests_and_benchmarks_that_are_named_exist(page, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    sections, text = import_module("benchmarks.sections"), page.read_text("utf-8")
    for path in re.findall(r"(?<![\w/])(?:scripts|tests|benchmarks)/[\w/]+(?:\.py)?", text):
        assert (ROOT / path).exists(), path
    for name in re.findall(r"-m benchmarks ([a-z][\w-]*)", text):
        assert name in (*sections.SECTIONS, *sections.STUDIES)
