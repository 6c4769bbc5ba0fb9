"""Finds banned wording on every page of a site.

Usage: glossary.py URL_OR_FILE [MAX_PAGES]

It follows the links below the URL's folder. The terms are in glossary.txt, beside this file.
Exit status: 0 clean, 2 a term was found, 3 the site could not be read in full.
"""

import re
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import quote, urldefrag, urljoin
from urllib.request import urlopen

MAX_BYTES = 5_000_000
UNSEEN = ("script", "style")
INLINE = ("a", "b", "code", "em", "i", "mark", "span", "strong", "u")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.links, self._parts, self._unseen = [], [], False
        self.feed(html)
        self.close()
        self.text = " ".join("".join(self._parts).split())

    def handle_starttag(self, tag, attributes):
        self._unseen = tag in UNSEEN
        self._parts.append("" if tag in INLINE else " ")
        if tag == "a" and (link := dict(attributes).get("href")):
            self.links.append(link.strip())

    def handle_endtag(self, tag):
        self._unseen = False
        self._parts.append("" if tag in INLINE else " ")

    def handle_data(self, data):
        if not self._unseen:
            self._parts.append(data)


def glossary():
    lines = Path(__file__).with_name("glossary.txt").read_text(encoding="utf-8-sig").splitlines()
    pairs = [line.split("->") for line in lines if line.strip() and not line.startswith("#")]
    if not pairs or any(len(pair) != 2 or not pair[0].strip() for pair in pairs):
        raise ValueError("glossary.txt needs lines like: banned -> preferred")
    return {banned.strip(): preferred.strip() for banned, preferred in pairs}


def fetch(url):
    """Where it led, and its page unless it is another kind of file."""
    try:
        with urlopen(quote(url, safe="%/:?=&@+,;[]"), timeout=20) as reply:
            if reply.headers.get_content_type() not in ("text/html", "application/xhtml+xml"):
                return reply.url, None
            body = reply.read(MAX_BYTES + 1)
            if len(body) > MAX_BYTES:
                raise ValueError(f"it has more than {MAX_BYTES} bytes")
            charset = reply.headers.get_content_charset("utf-8")
            return reply.url, Page(body.decode(charset, "replace"))
    except Exception as error:
        raise ValueError(f"cannot read {url}: {error}") from None


def pages(start, limit):
    queue, known, root = [start], {start}, None
    for url in queue:
        final, page = fetch(url)
        root = root or urljoin(final, ".")
        if page is None or not urljoin(final, ".").startswith(root):
            continue
        yield final, page
        for link in (urldefrag(urljoin(final, each)).url for each in page.links):
            if link.startswith(root) and link not in known:
                known.add(link)
                queue.append(link)
        if len(known) > limit:
            raise ValueError(f"the site has more than {limit} pages; raise MAX_PAGES")


def main(start, limit="500"):
    terms, found, read = glossary(), [], 0
    start = start if "://" in start else Path(start).absolute().as_uri()
    trouble = None
    try:
        for url, page in pages(start, int(limit)):
            read += bool(page.text)
            for banned, preferred in terms.items():
                if re.search(rf"(?<!\w){re.escape(banned)}(?!\w)", page.text, re.IGNORECASE):
                    found.append(f"{url}: '{banned}' should be '{preferred}'")
    except ValueError as error:
        trouble = str(error)
    trouble = trouble or (None if read else "no page has any text")
    print(*found, trouble or f"pages read: {read}", sep="\n")
    return 2 if found else 3 if trouble else 0


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except Exception as error:
        print(f"{error}\n{__doc__}")
        sys.exit(3)
