"""The chat page's routes. It keeps conversations, and what visitors did, in memory."""

import asyncio
import json
import secrets
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Base64Bytes, BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from watcher.demo.bodies import MAX_UPLOAD_BYTES, problems_in, read_body
from watcher.demo.chat.assistant import ChatMedia, Message, answer, history
from watcher.demo.faults import FAULTS, Faults

DRAFT = "Dear Sam, about the lease"
MAX_CONVERSATIONS = 200
MAX_MESSAGES = 100
_FOLDER = Path(__file__).parent
_VISITOR, _MEMBER = "chat_visitor", "chat_member"

Model = TypeVar("Model", bound=BaseModel)


class PromptBody(BaseModel):
    text: str = Field(max_length=10_000)
    choices: dict[str, str] = Field(default_factory=dict)
    upload: Base64Bytes | None = Field(None, exclude=True)


class VisitorAction(BaseModel):
    """Something other than sending a prompt that a visitor did."""

    what: Literal["typed", "chose", "new-chat", "kept-chat", "drew"]
    value: str = ""


@dataclass
class StoredChat:
    messages: list[Message]
    due: dict[str, float] = field(default_factory=dict)
    """When each late attachment appears."""


class Chat:
    def __init__(self, faults: Faults, clock: Callable[[], float]) -> None:
        self.count = 0
        """Prompts received, whether or not they were answered."""
        self.prompts: deque[PromptBody] = deque(maxlen=20)
        self.actions: deque[VisitorAction] = deque(maxlen=100)
        self._faults, self._clock = faults, clock
        self._conversations: dict[str, StoredChat] = {}
        self._keys = {_VISITOR: secrets.token_hex(16), _MEMBER: secrets.token_hex(16)}

    def routes(self) -> list[Route]:
        return [
            Route("/chat", self._page),
            Route("/chat/login", self._login, methods=["POST"]),
            Route("/chat/actions", self._add_action, methods=["POST"]),
            Route("/chat/prompts", self._list_prompts),
            Route("/chat/{id}", self._page),
            Route("/chat/{id}/messages", self._messages, methods=["GET", "POST"]),
            Route("/chat/{id}/files/{name}", self._file),
        ]

    async def _page(self, request: Request) -> Response:
        if self._is_walled(request):
            return HTMLResponse((_FOLDER / "login.html").read_text())
        key = request.path_params.get("id") or self._new_conversation()
        faults = [name for name in FAULTS if name in self._faults]
        state = {"id": key, "faults": faults, "draft": DRAFT, **self._page_state(key)}
        page = (_FOLDER / "page.html").read_text()
        page = page.replace("/*SCRIPT*/", (_FOLDER / "page.js").read_text())
        reply = HTMLResponse(page.replace("/*STATE*/", json.dumps(state).replace("<", "\\u003c")))
        reply.set_cookie(_VISITOR, self._keys[_VISITOR], path="/chat", httponly=True)
        return reply

    async def _login(self, request: Request) -> Response:
        reply = RedirectResponse("/chat", 303)
        reply.set_cookie(_MEMBER, self._keys[_MEMBER], path="/chat", httponly=True)
        return reply

    async def _add_action(self, request: Request) -> Response:
        self.actions.append(await _parse_body(request, VisitorAction))
        return Response(status_code=204)

    async def _list_prompts(self, request: Request) -> Response:
        latest = [each.model_dump() for each in self.prompts]
        return JSONResponse({"count": self.count, "latest": latest})

    async def _messages(self, request: Request) -> Response:
        if self._is_walled(request):
            raise HTTPException(401, "log in at /chat")
        conversation = self._conversation(key := request.path_params["id"])
        if request.method == "POST":
            prompt = await _parse_body(request, PromptBody)
            self.count += 1
            self.prompts.append(prompt)
            if len(conversation.messages) >= MAX_MESSAGES:
                raise HTTPException(409, "this conversation is full; open /chat for a new one")
            if "chat-swallowed" not in self._faults:
                await self._reply(conversation, prompt)
        return JSONResponse(self._page_state(key))

    async def _reply(self, conversation: StoredChat, prompt: PromptBody) -> None:
        asked = Message("user", prompt.text, ChatMedia(prompt.upload) if prompt.upload else None)
        reply = await asyncio.to_thread(answer, asked, conversation.messages, self._faults)
        if reply.attachment and reply.attachment.delay:
            conversation.due[reply.attachment.name] = self._clock() + reply.attachment.delay
        conversation.messages += [asked, reply]

    async def _file(self, request: Request) -> Response:
        if not self._has_cookie(request, _VISITOR):
            raise HTTPException(403, "files need the cookie that the chat page sets")
        for message in self._conversation(request.path_params["id"]).messages:
            found = message.attachment
            if found and found.name == request.path_params["name"]:
                if "chat-file-gone" in self._faults:
                    break
                return Response(found.content, media_type=found.type)
        raise HTTPException(404, "there is no such file")

    def _has_cookie(self, request: Request, cookie: str) -> bool:
        return request.cookies.get(cookie) == self._keys[cookie]

    def _is_walled(self, request: Request) -> bool:
        return "chat-login-wall" in self._faults and not self._has_cookie(request, _MEMBER)

    def _new_conversation(self) -> str:
        if len(self._conversations) >= MAX_CONVERSATIONS:
            del self._conversations[next(iter(self._conversations))]
        key = secrets.token_hex(6)
        self._conversations[key] = StoredChat(history(self._faults))
        return key

    def _conversation(self, key: str) -> StoredChat:
        if key not in self._conversations:
            raise HTTPException(404, "there is no such conversation; open /chat for a new one")
        return self._conversations[key]

    def _page_state(self, key: str) -> dict[str, object]:
        conversation = self._conversation(key)
        late = {name for name, due in conversation.due.items() if due > self._clock()}
        messages = []
        for message in conversation.messages:
            shown = {"role": message.role, "text": message.text}
            if (file := message.attachment) and file.name not in late:
                shown |= {"file": f"/chat/{key}/files/{file.name}", "type": file.type}
            messages.append(shown)
        return {"messages": messages, "more": bool(late)}


async def _parse_body(request: Request, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(await read_body(request, MAX_UPLOAD_BYTES))
    except ValidationError as error:
        raise HTTPException(400, problems_in(error)) from None
