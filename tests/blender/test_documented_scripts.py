"""The manual's Blender scripts, taken from its Markdown."""

import ast
import runpy
import shutil
from pathlib import Path

import bpy
import pytest
import scenes

MANUAL = runpy.run_path(str(Path(__file__).parents[1] / "manual.py"))
SCRIPTS = [
    pytest.param(text, id=page.name)
    for page in MANUAL["PAGES"]
    for language, text in MANUAL["blocks"](page)
    if language == "python" and "bpy." in text
]
SLOW = ("render_turntable", "generate_crowd")  # their options are checked, and they are not run


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_documented_script_runs(script, clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clips / "dancer.npz", tmp_path)
    scenes.add_curve([(0, 0, 0), (2, 0, 0)])
    bpy.context.scene.frame_end = 5
    names = {"bpy": bpy}
    for statement in ast.parse(script).body:
        if slow := next((name for name in SLOW if name in ast.unparse(statement)), None):
            options = getattr(bpy.ops.humandiff, slow).get_rna_type().properties.keys()
            assert {keyword.arg for keyword in statement.value.keywords} <= set(options)
        else:
            exec(ast.unparse(statement), names)
    assert any("humandiff" in obj for obj in bpy.data.objects)
