"""The YAML that the manual shows is YAML that loads."""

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
