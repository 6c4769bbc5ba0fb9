"""What runs only outside CI can still be imported, so that a rename cannot break it in silence."""

from importlib import import_module

import pytest

from tests.support.project import ROOT

# The first acts as it is imported, and the others run in environments of their own.
APART = ("benchmarks/__main__.py", "real/convert_model.py", "real/gradio_app.py", "real/rag_app.py")
MODULES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for folder in ("tools", "tests/real", "tests/soak")
    for file in sorted((ROOT / folder).rglob("*.py"))
    if not str(file).endswith(APART)
]


@pytest.mark.parametrize("name", MODULES)
def test_it_imports(name):
    assert import_module(name).__doc__
