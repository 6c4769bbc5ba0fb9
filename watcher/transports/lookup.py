"""Looking up the addresses behind a name, afresh each time."""

import asyncio
import socket
from functools import lru_cache
from ipaddress import ip_address


@lru_cache(maxsize=4096)
def is_numeric(host: str) -> bool:
    try:
        return bool(ip_address(host))
    except ValueError:
        return False


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


async def look_up(host: str) -> list[str]:
    """In the system's order of preference. Raises OSError if there is none."""
    if is_numeric(host):
        return [host]
    found = await asyncio.get_running_loop().getaddrinfo(host.encode(), 0, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))
