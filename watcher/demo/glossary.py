"""The practice site's checker: exits 2 if a page, given as a URL or a file, uses a banned term."""

import sys
from pathlib import Path

BANNED = ("Click here", "Web site")


def read(place: str) -> str:
    if not place.startswith("http://"):
        return Path(place).read_text()
    from urllib.request import ProxyHandler, build_opener

    with build_opener(ProxyHandler({})).open(place) as reply:
        return str(reply.read().decode())


def main(place: str) -> int:
    try:
        page = read(place)
    except OSError as error:
        print(f"cannot read {place}: {error}")
        return 3
    found = [term for term in BANNED if term in page]
    print(f"banned terms: {', '.join(found) or 'none'}")
    return 2 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
