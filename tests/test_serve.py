"""`humandiff serve` as a real child process with the bundled model."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import humandiff
from figures import walking_clip
from fuzzing import altered, examples
from humandiff.serve import MAX_FILE_BYTES, MAX_LINE_BYTES, MAX_WAITING, PROTOCOL

SOAK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "soak.py"))
Client = SOAK["Client"]
SERVE = [sys.executable, "-c", "from humandiff.cli import main; main()", "serve"]
# The same server, with a library that prints and reads whenever it is used.
NOISY_SERVE = """
import os, sys
from humandiff import generator, serve
load = generator.load
def noisy_load(model, device):
    print('{"type": "error"}'); os.write(1, b"native noise"); sys.stdin.read()
    if model == "faulty":
        raise MemoryError("no\\nroom")
    return load(model, device)
generator.load = noisy_load
serve.serve()
"""


@pytest.fixture(scope="module")
def servers_folder(tmp_path_factory):
    """The server's working and temporary folder."""
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def client(servers_folder):
    apart = {"cwd": servers_folder, "env": os.environ | {"TMPDIR": str(servers_folder)}}
    command = [sys.executable, "-c", NOISY_SERVE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **apart) as process:
        yield Client(process)


def test_it_greets_and_describes_its_model(client):
    assert client.hello["protocol"] == PROTOCOL and client.hello["models"][0] == "rigged"
    client.send(type="load", id=1)
    assert client.answer()[0] == {"type": "done", "id": 1, "stores_frames": False, "longest_seconds": 600}


def test_it_reports_progress_and_sends_the_clip_that_python_gives(client, generator, tmp_path):
    options = {"prompt": "a man in a café waves\n", "seed": 3, "seconds": 1, "fps": 24}
    client.send(type="generate", id=2, interpolation=8, **options)
    reply, (*progress, sent) = client.answer()
    fractions = [message["fraction"] for message in progress]
    assert fractions == sorted(fractions) and fractions[-1] == 1 and len(set(fractions)) > 4
    assert {message["id"] for message in (reply, sent, *progress)} == {2} and not sent["repeats"]
    (tmp_path / "clip.npz").write_bytes(sent["data"])
    clip, expected = humandiff.Clip.load(tmp_path / "clip.npz"), generator.generate(**options, detail="high")
    assert (len(clip), clip.prompt) == (24, options["prompt"])
    assert torch.allclose(clip.frame(20).means, expected.frame(20).means, atol=1e-4)


def test_files_travel_both_ways_and_leave_nothing_behind(client, servers_folder, tmp_path):
    walker = walking_clip(frames=3, count=512)
    walker.save(tmp_path / "walker.npz")
    client.send(type="export", id=7, clip=tmp_path / "walker.npz", name="my walk_##.spz")
    reply, before = client.answer()
    expected = {path.name: path.read_bytes() for path in humandiff.export(walker, tmp_path / "my walk_##.spz")}
    assert reply["type"] == "done" and len(expected) == 3
    assert {message["name"]: message["data"] for message in before if message["type"] == "file"} == expected

    (tmp_path / "notes.bvh").write_text('{"type": "load", "id": 9}\n')
    client.send(type="generate", id=8, prompt="a man", look=tmp_path / "walker.npz", motion=tmp_path / "notes.bvh")
    message = client.answer()[0]["message"]
    assert "notes.bvh" in message and str(servers_folder) not in message
    client.send(type="export", id=10, clip=tmp_path / "notes.bvh", colour="red")  # refused, but its bytes are read
    assert "no field 'colour'" in client.answer()[0]["message"]
    client.send(type="load", id=11)
    assert client.answer()[0]["id"] == 11 and not list(servers_folder.glob("humandiff-*"))


def test_running_and_waiting_requests_can_be_cancelled(client):
    client.send(type="generate", id=3, prompt="a man walks", seconds=600)
    client.await_denoising()
    client.send(type="generate", id=4, prompt="a man runs")
    for request in (4, 3, 99):
        client.send(type="cancel", id=request)
    assert client.answer()[0] == {"type": "cancelled", "id": 3}
    assert client.answer() == ({"type": "cancelled", "id": 4}, [])


@pytest.mark.parametrize(
    ("line", "request_id", "cause"),
    [
        (b"hello", None, "malformed"),
        (b"\xff\xfe\x00", None, "malformed"),
        (b'["generate"]', None, "malformed"),
        (b'{"type": "generate", "id": "a"}', None, "malformed"),
        pytest.param(b"x" * (MAX_LINE_BYTES + 5), None, "longer than", id="enormous"),
        pytest.param(b"[" * 10**5, None, "malformed", id="nested"),
        (b'{"type": "export", "id": 5, "clip": {"name": "a", "bytes": %d}}' % (MAX_FILE_BYTES + 1), 5, "is no file"),
        (b'{"type": "dance", "id": 5}', 5, "no request of type"),
        (b'{"type": "generate", "id": 5}', 5, "no prompt"),
        (b'{"type": "generate", "id": 5, "prompt": "a man", "seed": "1"}', 5, "seed has the wrong type"),
        (b'{"type": "generate", "id": 5, "prompt": "a man", "steps": 1}', 5, "no field 'steps'"),
        (b'{"type": "generate", "id": 5, "prompt": "a man", "seconds": NaN}', 5, "cannot last"),
        (b'\xef\xbb\xbf{"type": "generate", "id": 5, "prompt": ""}\r\n', 5, "no words"),
        (b'{"type": "generate", "id": 5, "prompt": "a man", "look": "a.npz"}', 5, "look is no file"),
        (b'{"type": "generate", "id": 5, "prompt": "a man", "path": [[0, 0], [1]]}', 5, "path is malformed"),
        (b'{"type": "generate", "id": 5, "prompt": "a man", "path": [[0,0,0], [0,9,0]], "loop": true}', 5, "Leave out"),
        (b'{"type": "export", "id": 5, "name": "a.ply", "clip": {"name": "", "bytes": 2}}\nx', 5, "cannot keep a file"),
        (b'{"type": "load", "id": 5, "model": "absent"}', 5, "no model in"),
        (b'{"type": "load", "id": 5, "model": "faulty"}', 5, "MemoryError: no room"),
    ],
)
def test_a_bad_request_gets_one_error_and_the_server_goes_on(client, line, request_id, cause):
    client.write(line + b"\n")
    reply, _ = client.answer()
    assert (reply["type"], reply["id"]) == ("error", request_id) and cause in reply["message"]
    client.send(type="load", id=6)
    assert client.answer()[0]["type"] == "done"


def test_requests_past_the_limit_do_not_wait(client):
    client.send(type="generate", id=0, prompt="a man walks", seconds=600)
    client.await_denoising()
    client.write(b"".join(b'{"type": "load", "id": %d}\n' % number for number in range(1, MAX_WAITING + 1)))
    client.send(type="cancel", id=0)
    (refusal, _), *others = (client.answer() for _ in range(MAX_WAITING + 1))
    assert refusal["id"] == MAX_WAITING and "are waiting" in refusal["message"]
    assert [reply["id"] for reply, _ in others] == list(range(MAX_WAITING))


@pytest.fixture(scope="module")
def sound_requests(tmp_path_factory):
    """With kept halves, so that those that stay sound are quick."""
    walking_clip(frames=20, count=50).save(clip := tmp_path_factory.mktemp("clip") / "walk.npz")
    kept, line = {"look": clip, "motion": clip}, [[0, 0, 0], [0, -2, 0], [1, -3, 0]]
    ask = {"prompt": "walks", "seed": 1, "seconds": 0.5, "fps": 30, "in_place": False, "detail": "standard"}
    return [
        {"type": "generate", **ask, **kept, "path": line},
        {"type": "generate", **ask, **kept, "interpolation": 2, "device": "cpu"},
        {"type": "crowd", **ask, "circuits": [line], "frames": 2},
        {"type": "retrace", **kept},
        {"type": "export", "clip": clip, "name": "a.spz", "frame": 0, "y_down": True},
        {"type": "export", "clip": clip, "name": "a.npz"},
        {"type": "load", "model": "absent"},
    ]


@examples(40)
@given(st.data())
def test_any_request_gets_one_answer_in_words_of_our_own(client, sound_requests, data):
    client.send(**data.draw(st.sampled_from(sound_requests).flatmap(altered)), id=12)
    reply, before = client.answer()
    assert reply["type"] in ("done", "error") and {message["id"] for message in (reply, *before)} == {12}
    assert "backend failed" not in reply.get("message", "") and len(reply.get("message", "")) <= 1000


def test_mixed_requests_leave_it_answering_and_holding_no_more(client, servers_folder, tmp_path):
    """benchmarks/soak.py sends 1,000."""
    endings, uses = zip(*SOAK["soak"](client, tmp_path, 40), strict=True)
    first, second = ([max(values) for values in zip(*half, strict=True)] for half in (uses[:20], uses[20:]))
    assert set(endings) == {"done", "error", "cancelled"} and not list(servers_folder.glob("humandiff-*"))
    assert second[0] < 1.2 * first[0] and second[1] == first[1]


def test_the_command_ends_when_its_input_closes_even_in_mid_generation():
    with subprocess.Popen(SERVE, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        client = Client(process)
        client.send(type="generate", id=1, prompt="a man walks", seconds=600, device="auto")
        client.await_denoising()
        process.stdin.close()
        assert b'"clip"' not in process.stdout.read()
        assert process.wait() == 0
