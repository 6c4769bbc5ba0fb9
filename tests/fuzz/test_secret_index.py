"""Among many secrets, the index finds all that trying each one would."""

import base64
import html
import json
from urllib.parse import quote, quote_plus

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.depth import examples
from watcher.base.redaction import REMOVED, Redactor
from watcher.base.text import CUT

OTHERS = [f"other{number}Secret" for number in range(60)]
"""Enough for the index to be used on a text of 600 characters."""
SECRET = st.text("abXY09", min_size=1, max_size=9) | st.text(
    'abXY09abXY09 /+=&%"\\é😀', min_size=1, max_size=9
)
SPELLINGS = [
    str,
    quote_plus,
    html.escape,
    lambda text: quote(quote(text, safe="")),
    lambda text: json.dumps(text)[1:-1],
    lambda text: base64.b64encode(text.encode()).decode(),
    lambda text: base64.b64encode(f"u{text}".encode()).decode(),
    lambda text: base64.urlsafe_b64encode(f"u:{text}!".encode()).decode(),
]


def trying_each(secrets):
    """No link of this chain has enough secrets for an index."""
    redactor = Redactor()
    for start in range(0, len(secrets), 10):
        redactor = redactor.including(secrets[start : start + 10])
    return redactor


@examples(40)
@given(st.lists(SECRET, min_size=1, max_size=3), st.sampled_from(["", "k=", "ab"]), st.integers(0))
def test_the_index_changes_no_result_for_plain_encoded_and_cut_forms(secrets, before, at):
    indexed, plain = Redactor(secrets + OTHERS), trying_each(secrets + OTHERS)
    for spell in SPELLINGS:
        text = before + " ".join(map(spell, secrets))
        for form in (text, text[: at % len(text)] + CUT, f"{text[:-1]}{CUT} {OTHERS[7]}"):
            assert indexed.text(form) == plain.text(form)
        assert indexed.text(form).endswith(REMOVED)
