"""The `watcher` command with a fourth transport, whose objects are the files of a folder."""

import json
from pathlib import Path
from typing import Literal

from watcher.base.templates import render
from watcher.model.evidence import Reply, Request
from watcher.model.reasons import Reached, Reason
from watcher.settings.step import BaseStep
from watcher.settings.target import BaseTarget
from watcher.transports.base import Transport
from watcher.transports.clock import Stopwatch
from watcher.transports.failures import Stopped
from watcher.transports.meaning import Meaning
from watcher.transports.table import TRANSPORTS


class Shelf(Transport):
    class step(BaseStep):
        do: Literal["put", "get", "drop"] | None = None
        item: str = ""

    class target(BaseTarget):
        shelf: str | None = None
        shelf_code: str | None = None

    key, system = "do", ("shelf",)

    def is_safe(self, step):
        return step.do == "get"

    def meaning(self, reply):
        if not reply.is_error:
            return Meaning.DONE
        known = {"no such item": Meaning.NOT_FOUND, "locked": Meaning.REJECTED}
        return known.get(reply.text.partition(":")[0], Meaning.UNKNOWN)

    def secrets(self, target):
        return filter(None, [target.shelf_code])

    def deadlines(self, target):
        return 1

    async def perform(self, step, draft, session):
        item, watch = render(step.item, draft.values), Stopwatch(session.clock)
        folder = Path(session.target.shelf)
        if step.do == "put":
            number = len(list(folder.iterdir())) + 1
            (folder / str(number)).write_text(text := json.dumps({"id": number, "label": item}))
            if (folder.parent / "silent").exists():
                raise Stopped(Reason.TIMEOUT, "no reply in time")
            reply = Reply(body=text.encode())
        elif not (folder / item).exists():
            reply = Reply(body=b"no such item", is_error=True)
        elif step.do == "get":
            reply = Reply(body=(folder / item).read_bytes())
        elif (folder.parent / "locked").exists():
            reply = Reply(body=f"locked: {session.target.shelf_code}".encode(), is_error=True)
        else:
            (folder / item).unlink()
            reply = Reply(body=b"dropped")
        draft.seen.append(watch.exchange(Request(step.do, item), Reached.ANSWERED, reply=reply))


if __name__ == "__main__":
    TRANSPORTS.append(Shelf())
    from watcher.cli.main import main

    main()
