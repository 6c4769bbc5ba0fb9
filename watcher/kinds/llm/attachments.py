"""Reading the files that go with a prompt."""

import asyncio
from pathlib import Path

from watcher.kinds.llm.settings import LlmProbe
from watcher.model.reasons import Reason
from watcher.transports.failures import Stopped


async def read_inputs(probe: LlmProbe) -> tuple[bytes, ...]:
    """The contents of `input_media`. Raises `Stopped` if a file cannot be read."""
    try:
        return await asyncio.to_thread(lambda: tuple(map(Path.read_bytes, probe.input_media)))
    except OSError as error:
        message = f"not sent: cannot read {error.filename}: {error.strerror}"
        raise Stopped(Reason.PROBE_ERROR, message) from None
