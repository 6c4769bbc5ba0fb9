"""`faithful` passes correct translations, and names each injected defect by one check.

The drafts and their translations are model-written.
"""

import re
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.servers import Answer
from watcher.checks.faithful.compare import CHECKS, MAX_CHARACTERS, Faithful, compare
from watcher.config.problems import ConfigError

GLOSSARY = {"dashboard": "tableau de bord", "log": ["journal", "journaux"]}


@dataclass
class Draft:
    english: list[str]
    french: list[str]
    markup: tuple[str, str]
    """A change that damages the markup alone."""

    @property
    def source(self):
        return "\n\n".join(self.english)

    @property
    def output(self):
        return "\n\n".join(self.french)


DRAFTS = {
    "release in HTML": Draft(
        [
            "<h2>What is new in version 4.2</h2>",
            "<p>The dashboard now loads 1,234.5 rows a second, and it keeps working when the "
            "network is <strong>very slow</strong>.</p>",
            '<p>Join the "open house" on March 4, 2026 at 14:30. '
            '<a href="https://example.com/2026/join?a=1&amp;b=2">Sign up</a>: 250 seats!</p>',
            "<ul><li>Faster search</li><li>Logs are kept for 90 days</li></ul>",
        ],
        [
            "<h2>Nouveautés de la version 4.2</h2>",
            "<p>Le tableau de bord charge désormais 1\u202f234,5 lignes par seconde et continue "
            "de fonctionner quand le réseau est <strong>très lent</strong>.</p>",
            "<p>Venez aux «&nbsp;portes ouvertes&#160;» le 4 mars 2026 à 14\xa0h\xa030. <a href="
            "'https://example.com/2026/join?a=1&b=2'>Inscrivez-vous</a>\xa0: 250 places\u202f!</p>",
            "<ul>\n<li>Recherche accélérée</li>\n"
            "<li>Les journaux sont conservés 90 jours</li></ul>",
        ],
        ("</strong>", ""),
    ),
    "offer in HTML": Draft(
        [
            '<h1 class="title">Spring prices</h1>',
            "<p>From 2026-04-01, every team gets shared dashboards and a full year of history "
            "for $1,200, which is 15% less than before.</p>",
            '<p><img src="https://example.com/2026/plans.png" alt="Plans"> The first 250 '
            "customers get 3 months <em>free</em>.</p>",
            "<table><tr><th>Plan</th><td>Up to 1.5 million events</td></tr></table>",
        ],
        [
            '<h1 class="title">Tarifs de printemps</h1>',
            "<p>Dès le 1<sup>er</sup> avril 2026, chaque équipe dispose de tableaux de bord "
            "partagés et d\u2019un an d\u2019historique pour 1\xa0200\xa0$, "
            "soit 15\xa0% de moins.</p>",
            '<p><img alt="Offres" src="https://example.com/2026/plans.png" /> Les 250 premiers '
            "clients ont trois mois <em>gratuits</em>.</p>",
            "<table><tr><th>Offre</th><td>Jusqu'à 1,5 million d'événements</td></tr></table>",
        ],
        ("h1", "h3"),
    ),
    "guide in Markdown": Draft(
        [
            "# Getting started",
            "Open the **dashboard** and pick the project that you want to watch, then wait for "
            "the\nfirst results to appear.",
            'Read the [guide](https://example.com/2026/guide_(v2) "Guide") and run `init -n 5`. '
            "It makes 250 files.",
            "1. Install the tool\n2. Start it before 9:00\n\n```sh\ntool start --port 8080\n```",
            "Questions? Write to help@example.com.",
        ],
        [
            "# Premiers pas",
            "Ouvrez le **tableau de bord** et choisissez le projet à surveiller, puis attendez "
            "que les premiers résultats apparaissent.",
            'Lisez le [guide](https://example.com/2026/guide_(v2) "Le guide") et lancez '
            "`init -n 5`. Cela crée 250 fichiers.",
            "1. Installez l'outil\n2. Lancez-le avant 9 h\n\n```sh\ntool start --port 8080\n```",
            "Des questions\u202f? Écrivez à help@example.com.",
        ],
        ("8080", "8081"),
    ),
    "notice in Markdown": Draft(
        [
            "## Outage on 12/25/2026",
            "> The dashboard was down from 2:30 pm, after the room that holds our servers\n"
            "> had cooled to -5 degrees.",
            "About 250 people were *briefly* affected (see https://example.com/2026/status).",
            "| Region | Requests lost |\n|---|---|\n| North | 12,000 |",
        ],
        [
            "## Panne du 25.12.2026",
            "> Le tableau de bord était en panne dès 14h30, la salle de nos serveurs étant "
            "descendue à \u22125 degrés.",
            "Environ 250 personnes ont été _brièvement_ touchées (voir "
            "«\xa0https://example.com/2026/status\xa0»).",
            "| Région | Requêtes perdues |\n| --- | --- |\n| Nord | 12 000 |",
        ],
        ("_brièvement_", "brièvement"),
    ),
}
RAMBLE = " et ainsi de suite, encore et toujours" * 20


def replaced(draft, index, *paragraphs):
    return "\n\n".join([*draft.french[:index], *paragraphs, *draft.french[index + 1 :]])


DEFECTS = {
    "empty": ("not_empty", lambda d: " \n"),
    "only tags": ("not_empty", lambda d: "<p>&nbsp;</p>"),
    "rambling": ("length_ratio", lambda d: d.output.replace("250", "250" + RAMBLE)),
    "changed link": ("links", lambda d: d.output.replace("com/2026", "com/2025")),
    "changed number": ("numbers", lambda d: d.output.replace("250", "205")),
    "lost number": ("numbers", lambda d: d.output.replace("250", "")),
    "damaged markup": ("markup", lambda d: d.output.replace(*d.markup)),
    "lost heading": ("paragraphs", lambda d: replaced(d, 0)),
    "lost paragraph with a term": ("paragraphs", lambda d: replaced(d, 1)),
    "lost paragraph with a link": ("paragraphs", lambda d: replaced(d, 2)),
    "repeated paragraph": ("paragraphs", lambda d: replaced(d, 2, d.french[2], d.french[2])),
    "preamble": ("paragraphs", lambda d: "Voici la traduction :\n\n" + d.output),
    "wrong term": ("glossary", lambda d: re.sub("tableaux? de bord", "panneau", d.output)),
    "untranslated": ("not_copied", lambda d: d.source),
    "one untranslated paragraph": ("not_copied", lambda d: replaced(d, 1, d.english[1])),
}
each_draft = pytest.mark.parametrize("draft", DRAFTS.values(), ids=DRAFTS)
each_defect = pytest.mark.parametrize(("check", "inject"), DEFECTS.values(), ids=DEFECTS)


def tripped(source, output, **settings):
    found = compare(Faithful.model_validate({"source": source} | settings), output, {})
    return [each.name for each in found if not each.ok]


@each_draft
def test_correct_french_passes(draft):
    assert tripped(draft.source, draft.output, glossary=GLOSSARY) == []
    assert tripped(draft.output, draft.source) == []


@each_draft
@each_defect
def test_one_defect_trips_one_check_unless_it_is_switched_off(draft, check, inject):
    assert tripped(draft.source, inject(draft), glossary=GLOSSARY) == [check]
    settings = {"glossary": GLOSSARY} | {check: False}
    assert check not in tripped(draft.source, inject(draft), **settings)


def test_a_check_that_is_switched_off_excuses_nothing():
    draft = DRAFTS["release in HTML"]
    assert tripped(draft.source, replaced(draft, 2), paragraphs=False) == ["links", "numbers"]
    assert tripped(draft.source, draft.source, not_copied=False, glossary=GLOSSARY) == ["glossary"]
    assert tripped("Hello", "", not_empty=False) == ["length_ratio", "paragraphs"]


def test_merged_paragraphs_and_an_unwrapped_link_are_one_defect_each():
    draft = DRAFTS["release in HTML"]
    merged = draft.output.replace("</p>\n\n<p>", " ")
    assert tripped(draft.source, merged, glossary=GLOSSARY) == ["paragraphs"]
    assert tripped(draft.source, re.sub("</?a[^>]*>", "", draft.output)) == ["links"]


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        ("12.5", "12,5", "125"),
        ("1,234,567.89", "1.234.567,89", "1 234 567,98"),
        ("0.125", "0,125", "125"),
        ("-5", "\u22125", "5"),
        ("10-20", "10 à 20", "10 à 30"),
        ("2 pm", "14 h", "15 h"),
        ("09:05", "9 h 05", "9 h 50"),
        ("2026-03-04", "4 mars 2026", "4 avril 2026"),
        ("2 billion", "2 milliards", "2 millions"),
        ("2 million", "2 Millionen", "3 Millionen"),
        ("125 million", "1억 2천500만", "1억 2천"),
        ("12,500", "1만 2,500", "1만 2,600"),
        ("May 5, 300 came", "le 5 300 sont venus", "le 5 301 sont venus"),
        ("7 and 7", "7 et 7", "7"),
        ("9007199254740993", "9 007 199 254 740 993", "9 007 199 254 740 992"),
    ],
)
def test_numbers_are_compared_by_value(source, right, wrong):
    assert tripped(source, right, not_copied=False, length_ratio=False) == []
    assert tripped(source, wrong, not_copied=False, length_ratio=False) == ["numbers"]


@given(
    st.integers(0, 10**12), st.integers(0, 99), st.sampled_from(" \xa0\u202f"), st.integers(1, 9)
)
def test_any_amount_may_be_written_the_french_way_but_not_changed(whole, cents, space, error):
    def french(whole):
        return f"Prix : {whole:,}".replace(",", space) + f",{cents:02} €"

    english = f"Price: €{whole:,}.{cents:02}"
    assert tripped(english, french(whole)) == []
    assert tripped(english, french(whole + error)) == ["numbers"]


def test_korean_is_short_but_whole():
    source = (
        "The new dashboard opens to 50,000 customers on March 4, 2026. You can find more "
        "information about the subscription at https://example.com/new."
    )
    korean = (
        "새 대시보드는 2026년 3월 4일에 고객 5만 명에게 공개됩니다. "
        "구독 정보는 https://example.com/new에서 확인하세요."
    )
    assert tripped(source, korean, glossary={"dashboard": "대시보드"}) == []
    assert tripped(korean, source, glossary={"대시보드": "dashboard"}) == []
    assert tripped(source, korean.replace("5만", "5천")) == ["numbers"]


def test_a_label_may_double_in_length_unless_bounds_are_given():
    assert tripped("OK", "D'accord") == []
    assert tripped("OK", "D'accord", length_ratio={"max": 2}) == ["length_ratio"]


def test_a_term_is_a_whole_word_and_is_required_in_each_paragraph():
    glossary = {"card": "fiche", "credit card": "carte bancaire"}
    assert tripped("Discard the credit card", "Jetez la carte bancaire", glossary=glossary) == []
    assert tripped("A card\n\nMy card", "La fiche\n\nMon affiche", glossary=glossary) == [
        "glossary"
    ]


PIECES = [
    *"<>[]()`*_#|\n -.,:1\u0663²h만aé\\\ud800",
    "</a>",
    "<a href=",
    "```",
    "&#",
    "http://",
    "pm",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_keeps_everything_of_itself(noise):
    text = f"Word\n\n{noise}"
    assert tripped(text, text) == ["not_copied"]


@pytest.mark.parametrize(
    "piece", ["<", "<a ", "](", "`", " ", "\n", "1,", "1 ", "1만", "<!--", "a@"]
)
def test_a_model_stuck_on_one_token_gets_a_verdict(piece):
    assert tripped(DRAFTS["guide in Markdown"].source, piece * 20_000) != []


def test_an_endless_character_reference_is_text():
    assert tripped("Hello", "Salut &#" + "9" * 5000) == ["length_ratio", "numbers"]


async def test_an_http_probe_lists_each_check_and_names_the_changed_link(project, server):
    draft = DRAFTS["release in HTML"]

    async def run(output):
        expect = {"faithful": {"source": draft.source, "glossary": GLOSSARY}}
        return await project.run({"url": server(Answer(200, output)).url, "expect": expect})

    good = await run(draft.output)
    assert (good.outcome, good.reached) == ("pass", "verified")
    assert [each.name for each in good.checks[1:]] == [f"faithful {name}" for name in CHECKS]
    for check, inject in dict(DEFECTS.values()).items():
        bad = await run(inject(draft))
        assert bad.reason == "expectation_failed"
        assert [each.name for each in bad.checks if not each.ok] == [f"faithful {check}"]
        assert check != "links" or 'adds "https://example.com/2025/join' in bad.summary


@pytest.mark.parametrize(
    ("english", "french", "reason"),
    [
        ("It costs 5 euros.", {"body": "Il coûte 5 euros."}, None),
        ("It costs 5 euros.", {"body": "Il coûte 6 euros."}, "expectation_failed"),
        ("It costs 5 euros.", {"body": None}, "expectation_failed"),
        ("It costs 5 euros.", {}, "expectation_failed"),
        ("It costs 5 euros.", "Il coûte 5 euros.", "expectation_failed"),
        ("It costs 5 euros.", {"body": "a" * (MAX_CHARACTERS + 1)}, "probe_error"),
        ("", {"body": ""}, "probe_error"),
    ],
)
async def test_the_source_may_be_captured_and_the_output_selected(
    project, server, english, french, reason
):
    faithful = {"source": "{{ draft }}", "output": "$.body"}
    steps = {
        "english": {
            "url": server(Answer(200, {"body": english})).url,
            "capture": {"draft": "$.body"},
        },
        "french": {"url": server(Answer(200, french)).url, "expect": {"faithful": faithful}},
    }
    assert (await project.run({"kind": "flow", "steps": steps})).reason == reason


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"source": " "}, "is empty"),
        ({"source": "{{ unknown }}"}, "unknown"),
        ({"link": False}, "did you mean 'links'"),
        ({"length_ratio": {"min": 3}}, "min 3 is above max 2"),
        ({"glossary": {"card": ""}}, "is empty"),
        (dict.fromkeys(CHECKS, False), "every check switched off"),
    ],
)
async def test_settings_that_cannot_work_are_refused_at_load(project, settings, says):
    expect = {"faithful": {"source": "Hello"} | settings}
    with pytest.raises(ConfigError, match=says):
        await project.run({"url": "http://127.0.0.1/", "expect": expect})
