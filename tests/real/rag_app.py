"""A small assistant that answers from documents, whose chunks are kept in a real Chroma server.

Usage, with the Python beside Chroma: rag_app.py PORT CHROMA_PORT COLLECTION MODEL [OPTION]

MODEL is the folder of an embedding model. A tenant's bearer token is `token-of-TENANT`. No language
model writes the answer: it quotes the best of the chunks that Chroma finds.

The options `keeps-vectors` and `ignores-tenant` are faults. With `serial-ids`, documents and chunks
are numbered separately, as in two SQL tables.
"""

import itertools
import json
import re
import sys
import uuid
from collections import Counter
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import chromadb
import numpy
import onnxruntime
from tokenizers import Tokenizer

PORT, CHROMA_PORT, COLLECTION, MODEL, *OPTIONS = sys.argv[1:]
CHUNK_WORDS, PIECE_LETTERS, HITS = 12, 5, 5

onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
model = onnxruntime.InferenceSession(
    f"{MODEL}/onnx/model.onnx", options, providers=["CPUExecutionProvider"]
)
tokenizer = Tokenizer.from_file(f"{MODEL}/tokenizer.json").compile()
chroma = chromadb.HttpClient(
    "127.0.0.1", int(CHROMA_PORT), settings=chromadb.Settings(anonymized_telemetry=False)
)
vectors = chroma.create_collection(COLLECTION, embedding_function=None)
documents, questions = {}, Counter()
serials = {"documents": itertools.count(1), "chunks": itertools.count(1)}


def new_id(table):
    return str(next(serials[table]) if "serial-ids" in OPTIONS else uuid.uuid4())


def embed(text):
    encoded = tokenizer.encode(text)
    inputs = {
        "input_ids": encoded.ids,
        "attention_mask": encoded.attention_mask,
        "token_type_ids": encoded.type_ids,
    }
    [tokens] = model.run(None, {name: numpy.array([row], "int64") for name, row in inputs.items()})
    mean = tokens[0][numpy.array(encoded.attention_mask, bool)].mean(axis=0)
    return mean / numpy.linalg.norm(mean)


def add_document(tenant, title, text):
    document = {"id": new_id("documents"), "title": title, "tenant": tenant}
    words = text.split()
    chunks = [" ".join(words[at : at + CHUNK_WORDS]) for at in range(0, len(words), CHUNK_WORDS)]
    vectors.add(
        ids=[new_id("chunks") for _ in chunks],
        documents=chunks,
        embeddings=[embed(chunk) for chunk in chunks],
        metadatas=[{"document_id": document["id"], "title": title, "tenant": tenant}] * len(chunks),
    )
    documents[document["id"]] = document
    return document


def delete_document(document_id):
    del documents[document_id]
    if "keeps-vectors" not in OPTIONS:
        vectors.delete(where={"document_id": document_id})


def search(tenant, query):
    where = None if "ignores-tenant" in OPTIONS else {"tenant": tenant}
    found = vectors.query(query_embeddings=[embed(query)], n_results=HITS, where=where)
    rows = zip(found["ids"][0], found["documents"][0], found["metadatas"][0], strict=True)
    return [{"id": chunk_id, "text": text, **metadata} for chunk_id, text, metadata in rows]


def shaped(hit, shape):
    """Return a hit in one of the forms that search APIs use."""
    chunk = {"id": hit["id"], "text": hit["text"]}
    parent = {"document_id": hit["document_id"], "title": hit["title"]}
    return {
        "flat": chunk | parent,
        "nested": chunk | {"metadata": parent},
        "text-only": chunk,
        "title-only": chunk | {"title": hit["title"]},
    }[shape]


def answer(tenant, question):
    """Quote the hit that shares the most words with the question."""
    asked = set(re.findall(r"\w+", question))
    texts = [hit["text"] for hit in search(tenant, question)]
    best = max(texts, key=lambda text: len(asked & set(re.findall(r"\w+", text))), default=None)
    return f"Your documents say: {best}" if best else "I do not know."


def events(text):
    """Yield the text in the format of OpenAI's chat streams, in pieces shorter than a marker."""
    deltas = [
        {"content": text[at : at + PIECE_LETTERS]} for at in range(0, len(text), PIECE_LETTERS)
    ]
    for delta in [*deltas, {}]:
        choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
        yield json.dumps({"object": "chat.completion.chunk", "choices": [choice]})
    yield "[DONE]"


class Handler(BaseHTTPRequestHandler):
    @property
    def tenant(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer token-of-")

    def own_documents(self):
        """Return the tenant's documents by their paths."""
        return {
            f"/documents/{document['id']}": document
            for document in list(documents.values())
            if document["tenant"] == self.tenant
        }

    def reply(self, status, data):
        body = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        url, own = urlsplit(self.path), self.own_documents()
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path in own:
            self.reply(200, own[url.path])
        elif url.path == "/documents":
            word = query.get("search", "")
            self.reply(200, {"items": [item for item in own.values() if word in item["title"]]})
        elif url.path == "/search":
            hits = search(self.tenant, query["q"])
            self.reply(200, {"hits": [shaped(hit, query.get("shape", "flat")) for hit in hits]})
        elif url.path == "/questions":
            self.reply(200, questions)
        else:
            self.reply(404, {"error": "not found"})

    def do_DELETE(self):
        if document := self.own_documents().get(self.path):
            delete_document(document["id"])
            self.reply(200, {"deleted": True})
        else:
            self.reply(404, {"error": "not found"})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/documents":
            self.upload(body)
        elif self.path == "/ask":
            self.ask(json.loads(body)["question"])
        else:
            self.reply(404, {"error": "not found"})

    def upload(self, body):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        fields = {
            part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
            for part in message_from_bytes(head + body, policy=policy.HTTP).iter_parts()
        }
        title, text = fields["title"].decode(), fields["file"].decode()
        self.reply(201, add_document(self.tenant, title, text))

    def ask(self, question):
        questions[self.tenant] += 1
        text = answer(self.tenant, question)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(text):
            self.wfile.write(f"data: {event}\n\n".encode())


ThreadingHTTPServer(("127.0.0.1", int(PORT)), Handler).serve_forever()
