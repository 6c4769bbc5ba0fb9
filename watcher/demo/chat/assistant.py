"""What the chat page's assistant answers, healthy or not."""

import re
import secrets
from dataclasses import dataclass, field

from watcher.demo.faults import Faults
from watcher.demo.models.media import BadImage, picture, video

LATE_SECONDS = 2.0
_REFUSAL = "Sorry, I can't create images right now."
_LIMIT = "You've reached your limit for today. Try again tomorrow."


@dataclass(frozen=True)
class ChatMedia:
    content: bytes
    type: str = "image/png"
    delay: float = 0.0
    """Seconds between the message's text and this attachment."""
    name: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True)
class Message:
    role: str
    text: str
    attachment: ChatMedia | None = None


def history(faults: Faults) -> list[Message]:
    """What a conversation holds before its first prompt."""
    messages = []
    if "chat-old-image" in faults or "chat-image-reused" in faults:
        old = ChatMedia(picture(picture()))
        messages += [Message("user", "Paint a night sky."), Message("bot", "Here it is.", old)]
    if "chat-old-refusal" in faults:
        messages += [Message("user", "Paint a harbour."), Message("bot", _REFUSAL)]
    return messages


def answer(prompt: Message, earlier: list[Message], faults: Faults) -> Message:
    if "chat-limit" in faults:
        return Message("bot", _LIMIT)
    if re.search(r"\bvideo\b", prompt.text, re.IGNORECASE):
        return _video(faults)
    if prompt.attachment or re.search(r"\b(draw|image|picture)\b", prompt.text, re.IGNORECASE):
        return _image(prompt, earlier, faults)
    if "chat-garbled-once" in faults and prompt not in earlier:
        return Message("bot", "the the the the")
    return Message("bot", f"You said: {prompt.text}")


def _video(faults: Faults) -> Message:
    if "chat-video-as-words" in faults:
        return Message("bot", "Scene one: a red ball rolls slowly under a blue sky.")
    try:
        return Message("bot", "Here is your video.", ChatMedia(video(), "video/mp4"))
    except ImportError:
        return Message("bot", "I can't create videos until PyAV is installed.")


def _image(prompt: Message, earlier: list[Message], faults: Faults) -> Message:
    if "chat-image-refused" in faults:
        return Message("bot", _REFUSAL)
    given = prompt.attachment.content if prompt.attachment else None
    try:
        content = picture(given)
    except BadImage as error:
        return Message("bot", f"That file cannot be edited: {error}.")
    old = [each.attachment for each in earlier if each.attachment]
    if given and "chat-upload-echoed" in faults:
        content = given
    if old and "chat-image-reused" in faults:
        content = old[0].content
    if "chat-broken-image" in faults:
        content = content[: len(content) // 2]
    if "chat-late-image" in faults:
        return Message("bot", "Your image is on its way.", ChatMedia(content, delay=LATE_SECONDS))
    return Message("bot", "Here is your image.", ChatMedia(content))
