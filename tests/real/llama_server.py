"""A real llama.cpp server with a small model. Both are fetched once, and kept outside the repo."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.support.programs import eventually, started
from tests.support.servers import free_port

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ALIAS = "smol"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "watcher-tests"
PACKAGE = "llama.cpp=*=cpu*"


def _prepare(what, *command):
    print(f"\n{what}, once, in {CACHE}", flush=True)
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200)
    if result.returncode:
        pytest.exit(f"{what} failed:\n{result.stdout}{result.stderr}", 2)


def server_program():
    if on_path := shutil.which("llama-server"):
        return Path(on_path)
    prefix = CACHE / "llama.cpp"
    # The program appears before its libraries do, so it is no sign of a finished install.
    finished = prefix / ".installed"
    if not finished.exists():
        if not (micromamba := shutil.which("micromamba")):
            pytest.exit("put llama.cpp's llama-server on PATH, or micromamba to install it", 2)
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
        _prepare("installing llama.cpp", micromamba, "create", *options, PACKAGE)
        finished.touch()
    return prefix / "bin/llama-server"


def model_file():
    file = CACHE / f"{MODEL.partition('/')[2]}.q8_0.gguf"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        uv = [sys.executable, "-m", "uv", "run", "--quiet", "--python", sys.executable, "--script"]
        converter = Path(__file__).with_name("convert_model.py")
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            partial = Path(scratch, file.name)
            _prepare(f"converting {MODEL}", *uv, converter, MODEL, partial)
            partial.replace(file)
    return file


@dataclass
class Llama:
    url: str
    """The web UI is here, and the APIs are below /v1."""
    process: subprocess.Popen
    log: Path

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text(errors="replace")
        try:
            return httpx.get(f"{self.url}/health", trust_env=False).status_code == 200
        except httpx.TransportError:
            return False

    def prompts(self):
        """How many it has begun to answer, by its own log."""
        return self.log.read_text(errors="replace").count("processing task")


@contextmanager
def llama_server(folder, *options):
    """`options` are further arguments of llama-server, such as `--no-cache-prompt`."""
    command = [server_program(), "--model", model_file(), "--alias", ALIAS, "--offline"]
    port = free_port()
    command += ["--host", "127.0.0.1", "--port", port]
    command += ["--ctx-size", 2048, "--parallel", 1, "--threads", 1, *options]
    log = folder / f"llama-{port}.log"
    with started(command, log) as process:
        server = Llama(f"http://127.0.0.1:{port}", process, log)
        eventually(server.is_ready, 180)
        yield server
