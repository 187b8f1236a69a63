"""`humandiff serve` as a real child process with the bundled model."""

import json
import subprocess
import sys

import pytest
import torch

import humandiff
from humandiff.serve import MAX_LINE_BYTES, PROTOCOL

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


class Client:
    def __init__(self, process):
        self.process = process
        self.hello = self.receive()

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, **request):
        self.write(json.dumps(request).encode() + b"\n")

    def receive(self):
        message = json.loads(self.process.stdout.readline())
        if message["type"] == "clip":
            message["data"] = self.process.stdout.read(message["bytes"])
        return message

    def answer(self):
        """The next final message, and the progress before it."""
        progress = []
        while (message := self.receive())["type"] == "progress":
            progress.append(message)
        return message, progress

    def await_denoising(self):
        while self.receive()["fraction"] == 0:
            pass


@pytest.fixture(scope="module")
def client():
    with subprocess.Popen(
        [sys.executable, "-c", NOISY_SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        yield Client(process)


def test_it_greets_and_describes_its_model(client):
    assert client.hello["protocol"] == PROTOCOL and client.hello["models"][0] == "rigged"
    client.send(type="load", id=1)
    assert client.answer()[0] == {"type": "loaded", "id": 1, "stores_frames": False, "longest_seconds": 600}


def test_it_reports_progress_and_sends_the_clip_that_python_gives(client, tmp_path):
    options = {"prompt": "a man in a café waves\n", "seed": 3, "seconds": 1, "fps": 24}
    client.send(type="generate", id=2, interpolation=8, **options)
    reply, progress = client.answer()
    fractions = [message["fraction"] for message in progress]
    assert fractions == sorted(fractions) and fractions[-1] == 1 and len(set(fractions)) > 4
    assert {message["id"] for message in (reply, *progress)} == {2}
    (tmp_path / "clip.npz").write_bytes(reply["data"])
    clip, expected = humandiff.Clip.load(tmp_path / "clip.npz"), humandiff.load().generate(**options)
    assert (len(clip), clip.prompt) == (24, options["prompt"])
    assert torch.allclose(clip.frame(20).means, expected.frame(20).means, atol=1e-4)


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
        pytest.param(b"x" * (2 * MAX_LINE_BYTES + 5), None, "longer than", id="enormous"),
        (b'{"type": "dance", "id": 5}', 5, "no request of type"),
        (b'{"type": "generate", "id": 5}', 5, "no prompt"),
        (b'{"type": "generate", "id": 5, "prompt": "a man", "seed": "1"}', 5, "seed has the wrong type"),
        (b'{"type": "generate", "id": 5, "prompt": "a man", "steps": 1}', 5, "no field 'steps'"),
        (b'{"type": "generate", "id": 5, "prompt": "a man", "seconds": NaN}', 5, "cannot last"),
        (b'\xef\xbb\xbf{"type": "generate", "id": 5, "prompt": ""}\r\n', 5, "no words"),
        (b'{"type": "load", "id": 5, "model": "absent"}', 5, "no model in"),
        (b'{"type": "load", "id": 5, "model": "faulty"}', 5, "MemoryError: no room"),
    ],
)
def test_a_bad_request_gets_one_error_and_the_server_goes_on(client, line, request_id, cause):
    client.write(line + b"\n")
    reply, _ = client.answer()
    assert (reply["type"], reply["id"]) == ("error", request_id) and cause in reply["message"]
    client.send(type="load", id=6)
    assert client.answer()[0]["type"] == "loaded"


def test_the_command_ends_when_its_input_closes_even_in_mid_generation():
    with subprocess.Popen(SERVE, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        client = Client(process)
        client.send(type="generate", id=1, prompt="a man walks", seconds=600, device="auto")
        client.await_denoising()
        process.stdin.close()
        assert b'"clip"' not in process.stdout.read()
        assert process.wait() == 0
