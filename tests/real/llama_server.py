"""A real llama.cpp server with a small model. Both are fetched once, and kept outside the repo."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.real.installing import CACHE, from_conda_forge, prepare
from tests.support.programs import eventually, started
from tests.support.servers import free_port

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ALIAS = "smol"


def server_program():
    return from_conda_forge("llama-server", "llama.cpp=*=cpu*")


def model_file():
    file = CACHE / f"{MODEL.partition('/')[2]}.q8_0.gguf"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        uv = [sys.executable, "-m", "uv", "run", "--quiet", "--python", sys.executable, "--script"]
        converter = Path(__file__).with_name("convert_model.py")
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            partial = Path(scratch, file.name)
            prepare(f"converting {MODEL}", *uv, converter, MODEL, partial)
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
