"""Reading the files that go with a prompt."""

import asyncio

from watcher.kinds.llm.settings import LlmProbe
from watcher.model.reasons import Reason
from watcher.transports.failures import Stopped


async def read_inputs(probe: LlmProbe) -> tuple[bytes, ...]:
    """The contents of `input_media`. Raises `Stopped` if a file cannot be read."""
    try:
        return await asyncio.to_thread(
            lambda: tuple(file.read_bytes() for file in probe.input_media)
        )
    except OSError as error:
        raise Stopped(
            Reason.PROBE_ERROR, f"not sent: cannot read {error.filename}: {error.strerror}"
        ) from None
