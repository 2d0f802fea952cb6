"""examples/llm downloads from a stand-in for the hub that serves files by name and nothing else."""

import hashlib
import http.server
import os
import subprocess
import sys
import threading

import pytest
from test_llm import INDEX, WEIGHTS, numbered, write_folder, write_tokenizer

from helpers import ROOT

# The hub's client reads its address and its cache's from the environment when it is imported.
PROGRAM = """
from checkpoint import load
from text import Text
found = load("tiny/llama")
print(len(found.tensors), Text(found).encode("", raw=False))
"""
LOADED = f"{len(WEIGHTS)} {numbered('ab')}\n"


class Mirror(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.removeprefix("/tiny/llama/resolve/main/")
        file = self.server.folder / name.lstrip("/")
        status = self.server.failing.get(name, 200 if file.is_file() else 404)
        self.server.asked.add(name)
        body = file.read_bytes() if status == 200 else b""
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        if status == 200:
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", "1" * 40)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def mirror(tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.folder, server.failing, server.asked = tmp_path / "served", {}, set()
        server.folder.mkdir()
        write_folder(server.folder)
        write_tokenizer(server.folder)
        (server.folder / "chat_template.jinja").write_text("ab")
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def load_from(mirror, **more):
    """What the program prints, or else its traceback."""
    environment = {name: v for name, v in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}", "no_proxy": "*"}
    environment |= {"HF_HOME": str(mirror.folder.parent / "cache"), **more}
    options = {"cwd": ROOT / "examples/llm", "capture_output": True, "text": True}
    result = subprocess.run([sys.executable, "-Bc", PROGRAM], env=environment, **options)
    return result.stdout or result.stderr


def test_shards_come_through_the_index_and_then_from_the_cache(mirror):
    (mirror.folder / "model-2.safetensors").write_text("stale")
    assert load_from(mirror) == LOADED
    assert INDEX in mirror.asked and "model-2.safetensors" not in mirror.asked
    assert load_from(mirror, HF_HUB_OFFLINE="1") == LOADED
    mirror.failing = dict.fromkeys(mirror.asked, 503)
    assert load_from(mirror) == LOADED


@pytest.mark.parametrize(
    ("name", "status"), [("chat_template.jinja", 500), ("generation_config.json", 403)]
)
def test_a_failed_download_is_not_an_absent_file(mirror, name, status):
    mirror.failing = {name: status}
    assert f"ModelError: Cannot download {name}" in load_from(mirror)
    assert "The hub is out of reach" in load_from(mirror, HF_HUB_OFFLINE="1")
    mirror.failing = {}
    assert load_from(mirror) == LOADED


def test_a_refused_model_costs_no_download_of_weights(mirror):
    write_folder(mirror.folder, hidden_act="gelu")
    assert "hidden_act = 'gelu' is not supported" in load_from(mirror)
    assert not [name for name in mirror.asked if "safetensors" in name]
