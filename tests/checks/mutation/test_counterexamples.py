"""Made-up texts and nodes do what they are made for."""

import re

from hypothesis import given
from hypothesis import strategies as st

from watcher.checks.mutation.counterexamples import example
from watcher.checks.mutation.json_edits import with_planted_node
from watcher.checks.selectors import select

ATOMS = ["a", r"\.", ".", r"\d", r"\W", r"\s", "[x-z]", "[^a-z0-9]", r"[^\w\s]", "[^a]"]
patterns = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("({}|{})".format, inner, inner),
        st.builds("(?:{}){}".format, inner, st.sampled_from(["*", "+", "?", "{2,3}"])),
    ),
    max_leaves=6,
)
documents = st.recursive(
    st.none() | st.integers(0, 3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=5,
)
SEGMENTS = [".a", "..b", "[1]", "[-2]", "[*]", "[?@.x == 'y']", "[?@.n >= 2 && @.m.k != true]"]


@given(patterns)
def test_an_example_matches_its_pattern(pattern):
    assert re.fullmatch(pattern, example(f"^{pattern}$"))


@given(documents, st.lists(st.sampled_from(SEGMENTS), max_size=3))
def test_a_planted_node_is_selected_and_the_original_is_untouched(document, segments):
    path, before = "$" + "".join(segments) + ".leaf", repr(document)
    if re.search(r"\?[^]]*\]\[", path):
        return  # an item cannot have both the filter's keys and an index
    found = select(path, with_planted_node(document, path, "here", {}), {})
    assert "here" in [value for _, value in found]
    assert repr(document) == before
