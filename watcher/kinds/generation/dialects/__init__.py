"""The APIs that a generation canary can speak."""

from watcher.kinds.generation.dialects import (
    anthropic,
    gemini,
    gemini_interactions,
    openai_chat,
    openai_images,
    openai_responses,
)
from watcher.kinds.generation.dialects.dialect import Dialect

DIALECTS: dict[str, Dialect] = {
    "openai-chat": openai_chat.DIALECT,
    "openai-responses": openai_responses.DIALECT,
    "openai-images": openai_images.DIALECT,
    "anthropic": anthropic.DIALECT,
    "gemini": gemini.DIALECT,
    "gemini-interactions": gemini_interactions.DIALECT,
}
