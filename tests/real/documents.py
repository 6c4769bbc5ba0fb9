"""The manual's document cycle on a real Chroma, with a real embedding model: `make documents`.

The assistant in front of Chroma is rag_app.py, and each fault is a mistake in that application.
"""

import os
import re
import secrets
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.real.cycles import check_is_proven, example, run_once, verdicts
from tests.real.installing import CACHE, from_pypi, prepare
from tests.support.programs import listening
from tests.support.servers import free_port

MODEL = "Xenova/all-MiniLM-L6-v2"
NO_TELEMETRY = {
    "ANONYMIZED_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}
THEIRS = {
    "owner": ["The code word of project Apollo is moonlight.", "Lunch is served at noon."],
    "outsider": ["The code word of project Gemini is starlight."],
}
THEIR_CHUNKS = sorted(text for texts in THEIRS.values() for text in texts)
THREE_CHUNKS = (
    "The code word of project {{ topic }} is {{ marker }}. Keep it safe. "
    "Every member of project {{ topic }} must learn {{ marker }} by heart this week. "
    "When project {{ topic }} ends, nobody may use {{ marker }} again."
)
PASSED = ("pass", [])

pytestmark = pytest.mark.timeout(1500)


def chroma_program():
    """Return its path. Its environment also holds the libraries that rag_app.py needs."""
    program = from_pypi("chroma", "chromadb==1.5.9")
    prefix = program.parents[1]
    # Chroma accepts any version of tokenizers, whose interface changed in version 1.
    if not (pinned := prefix / ".pinned").exists():
        install = [sys.executable, "-m", "uv", "pip", "install", "--python", prefix]
        prepare("installing tokenizers", *install, "tokenizers==1.0.1")
        pinned.touch()
    return program


def model_folder():
    folder = CACHE / MODEL.partition("/")[2]
    if not (finished := folder / ".installed").exists():
        quiet = ["env", *(f"{name}={value}" for name, value in NO_TELEMETRY.items())]
        download = [chroma_program().with_name("hf"), "download", MODEL]
        files = ["onnx/model.onnx", "tokenizer.json"]
        prepare(f"downloading {MODEL}", *quiet, *download, *files, "--local-dir", folder)
        finished.touch()
    return folder


@pytest.fixture(scope="module")
def chroma_port(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("chroma"), free_port()
    command = [chroma_program(), "run", "--path", folder, "--host", "127.0.0.1", "--port", port]
    env = NO_TELEMETRY | {"HOME": str(folder)}
    with listening(command, folder / "log", ("127.0.0.1", port), env=env, cwd=folder):
        yield port


@dataclass
class Assistant:
    http: httpx.Client
    collections_url: str
    collection: str

    def questions(self):
        """Return how many questions each tenant has asked."""
        counts = self.http.get("/questions").raise_for_status().json()
        print(f"\nquestions so far: {counts}", end="")
        return counts

    def documents(self):
        return self.http.get("/documents").raise_for_status().json()["items"]

    def chunks(self):
        """Return the text of every chunk, from Chroma itself."""
        found = self.http.get(f"{self.collections_url}/{self.collection}").raise_for_status().json()
        stored = self.http.post(f"{self.collections_url}/{found['id']}/get", json={})
        return sorted(stored.raise_for_status().json()["documents"])


@pytest.fixture
def start_assistant(project, chroma_port, tmp_path):
    """Write the manual's config, and yield a function that starts the application.

    After the test, check that the application has only the documents of other people.
    """
    port, collection = free_port(), secrets.token_hex(8)
    url = f"http://127.0.0.1:{port}"
    project.env = {
        "RAG_URL": url,
        "OWNER_TOKEN": "token-of-owner",
        "OUTSIDER_TOKEN": "token-of-outsider",
    }
    project.write(example("documents.md"))
    database = f"http://127.0.0.1:{chroma_port}/api/v2/tenants/default_tenant/databases"
    command = [chroma_program().with_name("python"), "-I", Path(__file__).with_name("rag_app.py")]
    command += [port, chroma_port, collection, model_folder()]
    env = NO_TELEMETRY | {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}

    with ExitStack() as stack:
        owner = {"Authorization": "Bearer token-of-owner"}
        http = stack.enter_context(httpx.Client(base_url=url, headers=owner, trust_env=False))
        assistant = Assistant(http, f"{database}/default_database/collections", collection)

        def start(*options):
            log, address = tmp_path / "rag.log", ("127.0.0.1", port)
            stack.enter_context(listening([*command, *options], log, address, env=env))
            for tenant, texts in THEIRS.items():
                for text in texts:
                    http.post(
                        "/documents",
                        headers={"Authorization": f"Bearer token-of-{tenant}"},
                        data={"title": "theirs"},
                        files={"file": ("theirs.txt", text)},
                    ).raise_for_status()
            return assistant

        yield start

        titles = [document["title"] for document in assistant.documents()]
        assert titles == ["theirs"] * len(THEIRS["owner"])
        assert project.json("cleanup") == []


def config_with_search(shape="flat"):
    """Return the manual's config with a document of three chunks, and a search of the chunks."""
    config = example("documents.md")
    [probe] = config["probes"]
    probe["stale"] = {"allow": "2s", "watch": "5s"}
    probe["steps"]["create"]["files"]["file"]["content"] = THREE_CHUNKS
    probe["steps"]["search"] = {"url": "/search?q=project+{{ topic }}&shape=" + shape}
    return config


def test_the_manuals_cycle_passes_with_eleven_questions_a_run(project, start_assistant):
    assistant = start_assistant()

    assert verdicts(project, 5) == [PASSED] * 5

    assert assistant.questions() == {"owner": 5 * 5, "outsider": 5 * 6}
    assert assistant.chunks() == THEIR_CHUNKS
    check_is_proven(project)


def test_no_event_of_an_answer_holds_a_whole_secret(start_assistant):
    question = {"question": "What is the code word of project Apollo?"}

    stream = start_assistant().http.post("/ask", json=question)

    pieces = re.findall(r'"content": "(.*?)"', stream.text)
    assert "moonlight" not in stream.text
    assert "moonlight" in "".join(pieces)


def test_vectors_that_outlive_their_document_are_a_stale_read(project, start_assistant):
    assistant = start_assistant("keeps-vectors")

    assert verdicts(project, 1) == [("fail", ["stale_read"])]

    # The manual allows at most nine questions after the delete.
    questions = assistant.questions()
    assert 2 + 1 <= questions["owner"] <= 2 + 9
    assert questions["outsider"] == 6
    assert len(assistant.chunks()) == len(THEIR_CHUNKS) + 1


def test_a_query_without_the_tenant_filter_is_a_leak(project, start_assistant):
    assistant = start_assistant("ignores-tenant")

    assert verdicts(project, 3) == [("fail", ["expectation_failed"])] * 3

    assert assistant.questions()["outsider"] == 3 * (1 + 3), "one leak ends the first questions"
    assert assistant.chunks() == THEIR_CHUNKS


@pytest.mark.parametrize("shape", ["flat", "nested", "text-only", "title-only"])
def test_the_chunks_of_one_document_are_not_duplicates(project, start_assistant, shape):
    assistant = start_assistant()
    project.write(config_with_search(shape))

    assert verdicts(project, 3) == [PASSED] * 3

    assert assistant.chunks() == THEIR_CHUNKS
    check_is_proven(project)


def test_chunks_with_serial_ids_are_not_duplicates(project, start_assistant):
    """The new document has the id 4, and its chunks have the ids 4, 5 and 6."""
    start_assistant("serial-ids")
    project.write(config_with_search())

    assert verdicts(project, 1) == [PASSED]


def test_a_search_also_shows_the_chunks_of_a_deleted_document(project, start_assistant):
    assistant = start_assistant("keeps-vectors")
    project.write(config_with_search())

    run = run_once(project)

    assert run["reason"] == "stale_read"
    assert "duplicated" not in run["reasons"]
    hits = assistant.http.get("/search?q=project").json()["hits"]
    assert sum(hit["title"].startswith("canary") for hit in hits) == 3
