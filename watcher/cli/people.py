"""Who is running a command."""

import getpass
from contextlib import suppress

from watcher.cli.options import UsageError
from watcher.monitoring.people import UNNAMED, Actor, valid_name


def actor_named(name: str | None) -> Actor:
    """Return the person given with `--as`, or else the one who is logged in on this machine.

    Neither is verified: whoever can write to the database can give any name.
    """
    if name is not None:
        try:
            return Actor(valid_name(name))
        except ValueError as error:
            raise UsageError(f"--as: {error}") from None
    with suppress(KeyError, OSError, ValueError):  # a container's user may have no name
        return Actor(valid_name(getpass.getuser()))
    return UNNAMED
