"""Choosing probes by their labels."""

import random
from itertools import product

import pytest

from watcher.settings.label_filter import EVERY_PROBE, LabelFilter


@pytest.mark.parametrize(
    "texts",
    [
        ["team=pay,env=prod"],
        ["team=pay", "env=prod"],
        [" team = pay , env = prod, "],
        ['team="pay", env="prod"'],
        ["team: pay, env: prod"],
    ],
)
def test_a_filter_is_read_as_people_type_it(texts):
    assert LabelFilter.parse(texts) == LabelFilter.of({"env": "prod", "team": "pay"})


@pytest.mark.parametrize(
    "text", ["pay", "team=", "=pay", "team=a,team=b", "team!=pay", "a=" + "b" * 1000]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="label"):
        LabelFilter.parse([text])


@pytest.mark.parametrize("value", ["pay", "two words", "a,b", "a=b", "http://x/y"])
def test_what_it_prints_reads_back(value):
    labels = LabelFilter.of({"team": value, "env": "prod"})
    assert LabelFilter.parse([str(labels)]) == labels


def test_narrowing_and_including_agree_with_what_matches():
    dice = random.Random(1)
    probes = [
        {name: value for name, value in zip("abc", values, strict=True) if value}
        for values in product(["", "1", "2"], repeat=3)
    ]

    def chosen(labels):
        return {index for index, probe in enumerate(probes) if labels.matches(probe)}

    for _ in range(300):
        one, other = (LabelFilter.of(*dice.sample(probes, dice.randint(0, 3))) for _ in range(2))
        assert chosen(one.narrowed(other)) == chosen(one) & chosen(other)
        assert one.includes(other) == (chosen(other) <= chosen(one))
        assert one.is_set == (chosen(one) != chosen(EVERY_PROBE))
