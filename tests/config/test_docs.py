"""The YAML that the manual shows loads, and its links lead somewhere."""

import re
import textwrap

import pytest
import yaml

from tests.support.project import ROOT, stand_in

_BLOCK = re.compile(r"^ *```yaml\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def blocks():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for number, block in enumerate(_BLOCK.findall(page.read_text()), 1):
            yield pytest.param(textwrap.dedent(block), id=f"{page.name}-{number}")


@pytest.mark.parametrize("block", list(blocks()))
def test_an_example_loads(project, block):
    if not re.search(r"^probes:", block, re.MULTILINE):
        assert any(yaml.safe_load_all(block))
        return
    for name in re.findall(r"\$\{(\w+)\}", block):
        project.env[name] = stand_in(name, "http://example.com")
    assert project.write(block).load().probes


PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_within_the_project_leads_somewhere(page):
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())
    places = [(page.parent / path if path else page, anchor) for path, anchor in links]
    broken = [(f.name, a) for f, a in places if not f.exists() or (a and a not in anchors(f))]
    assert broken == []
