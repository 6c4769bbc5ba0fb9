"""The presets on real chat pages. `make chat-pages` runs this; `make test` does not."""

import json
import os
import sys
from pathlib import Path

import httpx
import pytest

from tests.real.llama_server import llama_server
from tests.support.programs import eventually, started
from tests.support.servers import free_port

pytestmark = pytest.mark.timeout(3000)  # the first test may have to install

BROWSER = {"args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]}
TEXT = {"prompt": "What is the capital of France?", "expect": {"text": {"contains": "Paris"}}}


class Gradio:
    def __init__(self, url, process, log):
        self.url, self._process, self._log = url, process, log

    def is_ready(self):
        assert self._process.poll() is None, self._log.read_text()
        try:
            return httpx.get(self.url, trust_env=False, timeout=30).status_code == 200
        except httpx.TransportError:
            return False

    def prompts(self):
        return self._log.read_text().count("prompt: ")


@pytest.fixture(scope="module")
def gradio(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("gradio"), free_port()
    uv = [sys.executable, "-m", "uv", "run", "--quiet", "--python", sys.executable, "--script"]
    env = os.environ | {"GRADIO_ANALYTICS_ENABLED": "False", "GRADIO_TEMP_DIR": str(folder)}
    command, log = [*uv, Path(__file__).with_name("gradio_app.py"), port], folder / "log"
    with started(command, log, env=env, cwd=folder) as process:
        site = Gradio(f"http://127.0.0.1:{port}", process, log)
        eventually(site.is_ready, 900)
        yield site


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    options = ["--no-cache-prompt", "--temp", 0, "--predict", 32]
    with llama_server(tmp_path_factory.mktemp("llama"), *options) as server:
        yield server


def ask(project, site, preset, canary, repeat=1):
    """`watcher run`, and by the site's own log each run sent one prompt."""
    probe = {"name": "p", "kind": "chat_page", "url": site.url, "preset": preset, "timeout": "2m"}
    project.write({"browser": BROWSER, "probes": [probe | canary]})
    expected = site.prompts() + repeat

    result = project.cli("run", "--json", "--repeat", repeat, timeout=1500)

    assert result.returncode in (0, 1), result.stderr
    runs = [json.loads(line) for line in result.stdout.splitlines()]
    for run in runs:
        print(f"\n{preset}: {run['outcome']} in {run['duration_seconds']:.1f} s: {run['summary']}")
    assert site.prompts() == expected
    return [(run["outcome"], run["reason"]) for run in runs]


def test_gradio_text_is_read_to_its_end(project, gradio):
    assert ask(project, gradio, "gradio", TEXT | {"stable_for": "1s"}, 3) == [("pass", None)] * 3


def test_gradio_image_passes(project, gradio):
    media = {"format": "png", "min_width": 256, "not_blank": True}
    canary = {"prompt": "Draw a red circle.", "want": "image", "expect": {"media": media}}

    assert ask(project, gradio, "gradio", canary, 3) == [("pass", None)] * 3


def test_gradio_words_in_place_of_an_image_fail(project, gradio):
    canary = {"prompt": "Draw a square.", "want": "image"}

    assert ask(project, gradio, "gradio", canary) == [("fail", "media_unavailable")]


def test_gradio_error_fails(project, gradio):
    assert ask(project, gradio, "gradio", {"prompt": "Please break."}) == [("fail", "unclassified")]


def test_llama_text_passes(project, llama):
    assert ask(project, llama, "llama-cpp", TEXT, 5) == [("pass", None)] * 5


def test_llama_wrong_answer_fails(project, llama):
    canary = TEXT | {"expect": {"text": {"contains": "Canberra"}}}

    assert ask(project, llama, "llama-cpp", canary) == [("fail", "invalid_output")]
