"""Video, as a job and inside an answer, in the shapes of Gemini's API."""

import asyncio
import base64
import secrets
from collections.abc import Awaitable, Callable

from pydantic import BaseModel, Field, JsonValue, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from watcher.demo.bodies import MAX_UPLOAD_BYTES, problems_in, read_body
from watcher.demo.faults import Faults
from watcher.demo.models import media

JOB_SECONDS = 1.0
MAX_JOBS = 1000

_STORYBOARD = (
    "What a lovely idea! The scene opens on a pale blue sky. A red ball enters from the left,"
    " rolls slowly across the frame, and comes to rest as the light fades. Enjoy your video!"
)


class _Instance(BaseModel):
    prompt: str = Field(min_length=1)


class _Job(BaseModel):
    instances: list[_Instance] = Field(min_length=1)


class _Conversation(BaseModel):
    contents: list[JsonValue] = Field(min_length=1)


class Gemini:
    def __init__(self, faults: Faults, clock: Callable[[], float]) -> None:
        self._faults, self._clock = faults, clock
        self._ready_at: dict[str, float] = {}

    def routes(self) -> list[Route]:
        return [
            self._paid_route("/models/{model}:predictLongRunning", self._submit),
            self._paid_route("/models/{model}:generateContent", self._answer),
            Route("/models/{model}/operations/{job}", self._poll),
            Route("/files/{job}:download", self._download),
        ]

    def _paid_route(
        self, path: str, endpoint: Callable[[str, bytes], Awaitable[Response]]
    ) -> Route:
        async def dispatch(request: Request) -> Response:
            body = await read_body(request, MAX_UPLOAD_BYTES)
            if "quota-spent" in self._faults:
                return _exhausted("GenerateRequestsPerDayPerProjectPerModel")
            if "rate-limited" in self._faults:
                return _exhausted("GenerateRequestsPerMinutePerProjectPerModel")
            try:
                return await endpoint(request.path_params["model"], body)
            except ValidationError as error:
                return _error(400, "INVALID_ARGUMENT", problems_in(error))
            except ImportError:
                message = "the practice site needs PyAV for video: install the `video` extra"
                return _error(501, "UNIMPLEMENTED", message)

        return Route(path, dispatch, methods=["POST"])

    async def _answer(self, model: str, body: bytes) -> Response:
        _Conversation.model_validate_json(body)
        parts: list[JsonValue] = [{"text": _STORYBOARD}]
        if "video-as-words" not in self._faults:
            data = base64.b64encode(await asyncio.to_thread(media.video)).decode()
            parts.append({"inlineData": {"mimeType": "video/mp4", "data": data}})
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return JSONResponse({"candidates": [candidate], "modelVersion": model})

    async def _submit(self, model: str, body: bytes) -> Response:
        _Job.model_validate_json(body)
        await asyncio.to_thread(media.video)  # a job that could never finish is refused now
        if len(self._ready_at) >= MAX_JOBS:
            del self._ready_at[next(iter(self._ready_at))]
        job = secrets.token_hex(6)
        self._ready_at[job] = self._clock() + JOB_SECONDS
        return JSONResponse({"name": f"models/{model}/operations/{job}"})

    async def _poll(self, request: Request) -> Response:
        model, job = request.path_params["model"], request.path_params["job"]
        if job not in self._ready_at:
            return _error(404, "NOT_FOUND", "there is no such job")
        name = f"models/{model}/operations/{job}"
        if not self._is_done(job):
            return JSONResponse({"name": name})
        uri = f"{request.base_url}v1beta/files/{job}:download?alt=media"
        result = {"generateVideoResponse": {"generatedSamples": [{"video": {"uri": uri}}]}}
        return JSONResponse({"name": name, "done": True, "response": result})

    async def _download(self, request: Request) -> Response:
        if not self._is_done(request.path_params["job"]):
            return _error(404, "NOT_FOUND", "no finished job has made that file")
        return Response(media.video(), media_type="video/mp4")

    def _is_done(self, job: str) -> bool:
        return job in self._ready_at and self._clock() >= self._ready_at[job]


def _exhausted(quota: str) -> Response:
    """A 429, in which only the details tell a day's quota from a minute's."""
    failure: JsonValue = {
        "@type": "type.googleapis.com/google.rpc.QuotaFailure",
        "violations": [{"quotaId": quota}],
    }
    return _error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.", failure)


def _error(code: int, status: str, message: str, *details: JsonValue) -> Response:
    error = {"code": code, "message": message, "status": status, "details": details}
    return JSONResponse({"error": error}, code)
