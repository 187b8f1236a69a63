"""Captions from a file, from the local model, and from an endpoint served here on loopback."""

import base64
import io
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from PIL import Image

from humandiff.errors import HumanDiffError
from humandiff_training.captures import captions
from humandiff_training.captures.captions import CaptionerFailure, choose_captioner

VIDEO = [Image.new("RGB", (16, 16), (15 * frame, 0, 0)) for frame in range(16)]


def reply(content):
    return 200, {}, {"choices": [{"message": {"role": "assistant", "content": content}}]}


@pytest.fixture
def endpoint(monkeypatch):
    """Gives a captioner whose server answers with the given replies in turn. Requests and waits are recorded."""
    replies, requests, waits = [], [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            status, headers, body = replies.pop(0)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def serve(*answers):
        replies.extend(answers)
        return choose_captioner(None, f"http://127.0.0.1:{server.server_port}/v1/", "a-model")

    monkeypatch.setattr("urllib3.util.retry.time.sleep", waits.append)
    monkeypatch.setenv(captions.KEY_VARIABLE, "made-up-key")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield serve, requests, waits
        server.shutdown()


def test_an_endpoint_is_asked_the_papers_question_through_limits_errors_and_empty_replies(endpoint):
    serve, requests, waits = endpoint
    troubles = [(429, {"Retry-After": "7"}, {}), (503, {}, {}), reply(None), (200, {}, {"choices": []})]
    assert serve(*troubles, reply(" A woman\nwaves. ")).caption("a", 0, VIDEO) == "A woman waves."
    assert len(requests) == 5 and waits[0] == 7
    path, headers, body = requests[-1]
    assert (path, headers["Authorization"], body["model"]) == ("/v1/chat/completions", "Bearer made-up-key", "a-model")
    *pictures, question = body["messages"][0]["content"]
    assert question["text"].startswith("Please provide a detailed description of the person")
    files = (io.BytesIO(base64.b64decode(picture["image_url"]["url"].split(",")[1])) for picture in pictures)
    assert [round(Image.open(file).getpixel((0, 0))[0] / 15) for file in files] == list(range(1, 16, 2))


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([(401, {}, {"error": "made-up-key is wrong"})], r"401 \(.*… is wrong.*Set HUMANDIFF_CAPTION_KEY"),
        ([(429, {}, {})] * 9, "429.*quota"),
        ([(307, {"Location": "/elsewhere"}, {})], "answered 307"),
        ([(200, {}, "a web page")], "no chat completion"),
    ],
)
def test_an_endpoint_that_keeps_failing_stops_the_build(endpoint, answers, message):
    serve, requests, _ = endpoint
    with pytest.raises(CaptionerFailure, match=message):
        serve(*answers).caption("a", 0, VIDEO)
    assert len(requests) == len(answers)


def test_empty_replies_cost_only_their_clip(endpoint):
    with pytest.raises(HumanDiffError, match="3 empty replies for a") as caught:
        endpoint[0](*[reply("")] * 3).caption("a", 0, VIDEO)
    assert not isinstance(caught.value, CaptionerFailure)


def test_a_file_captions_a_capture_or_one_of_its_clips(tmp_path):
    (tmp_path / "a.csv").write_text("capture,first,caption\n100,,a man stands\n100,30.0,a man jumps\n")
    table = choose_captioner(tmp_path / "a.csv", None, None)
    assert [table.caption("100", first, VIDEO) for first in (0, 30)] == ["a man stands", "a man jumps"]
    (tmp_path / "a.csv").write_text("capture,first,caption\n100,n/a,a man stands\n")
    with pytest.raises(HumanDiffError, match="line 2 has 'n/a' as first"):
        choose_captioner(tmp_path / "a.csv", None, None)
    (tmp_path / "a.json").write_text('{"100": "a red coat"}', encoding="utf-8-sig")
    assert choose_captioner(tmp_path / "a.json", None, None).caption("100", 5, VIDEO) == "a red coat"


@pytest.mark.skipif("HUMANDIFF_SLOW_TESTS" not in os.environ, reason="takes 15 s; set HUMANDIFF_SLOW_TESTS=1")
def test_the_local_model_describes_what_it_is_shown(generator):
    from humandiff.video import Studio

    picture = Studio(generator.generate("a woman in a red dress stands", seconds=1), 256).picture(0, 0)
    model = captions.LocalModel(captions.LOCAL_MODEL, most_tokens=6)
    assert "red" in model.caption("a", 0, [Image.fromarray(picture)]).split()
