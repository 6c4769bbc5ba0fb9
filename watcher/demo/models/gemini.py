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


class _Interaction(BaseModel):
    model: str
    input: str | list[JsonValue] = Field(min_length=1)
    response_format: dict[str, JsonValue]
    background: bool = False


class _Conversation(BaseModel):
    contents: list[JsonValue] = Field(min_length=1)


class Gemini:
    def __init__(self, faults: Faults, clock: Callable[[], float]) -> None:
        self._faults, self._clock = faults, clock
        self._jobs: dict[str, tuple[str, float]] = {}
        """The model of each, and when it is done."""

    def routes(self) -> list[Route]:
        return [
            self._paid_route("/interactions", self._interact),
            self._paid_route("/models/{model}:generateContent", self._answer),
            Route("/interactions/{job}", self._poll),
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
                return await endpoint(request.path_params.get("model", ""), body)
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

    async def _interact(self, _: str, body: bytes) -> Response:
        asked = _Interaction.model_validate_json(body)
        await asyncio.to_thread(media.video)  # a job that could never finish is refused now
        if len(self._jobs) >= MAX_JOBS:
            del self._jobs[next(iter(self._jobs))]
        job = f"v1_{secrets.token_hex(6)}"
        self._jobs[job] = asked.model, self._clock() + (JOB_SECONDS if asked.background else 0)
        return self._interaction(job)

    async def _poll(self, request: Request) -> Response:
        if (job := request.path_params["job"]) not in self._jobs:
            return _error(404, "NOT_FOUND", "there is no such interaction")
        return self._interaction(job)

    def _interaction(self, job: str) -> Response:
        model, done_at = self._jobs[job]
        if self._clock() < done_at:
            return JSONResponse({"id": job, "model": model, "status": "in_progress"})
        content = [{"type": "text", "text": _STORYBOARD}]
        if "video-as-words" not in self._faults:
            data = base64.b64encode(media.video()).decode()
            content.append({"type": "video", "mime_type": "video/mp4", "data": data})
        steps = [{"type": "model_output", "content": content}]
        return JSONResponse({"id": job, "model": model, "status": "completed", "steps": steps})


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
