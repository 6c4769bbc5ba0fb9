"""Scripts that read a page as a person sees it."""

from pathlib import Path

from playwright.async_api import Error, Page

_DOM = Path(__file__).with_name("dom.js").read_text()
NOTE_CLOSED_ROOTS = """{
    const attach = Element.prototype.attachShadow, roots = new WeakMap();
    window[Symbol.for("watcher.roots")] = roots;
    Element.prototype.attachShadow = function (options) {
        return roots.set(this, attach.call(this, options)).get(this);
    };
}"""
"""To run before a page's own scripts: nothing leads to a closed shadow root afterwards."""


def with_dom(function: str) -> str:
    """A function for `evaluate` that can call those of dom.js."""
    return f"(...given) => {{\n{_DOM}\nreturn (\n{function}\n)(...given);\n}}"


# Chromium's own error page quotes the URL, and with it the marker.
_TEXT = with_dom("""limit => {
    const root = document.body ?? document.documentElement;
    return root && location.protocol !== "chrome-error:" ? textOf(root).slice(0, limit) : "";
}""")


async def page_text(page: Page, limit: int) -> str:
    while True:
        try:
            return str(await page.evaluate(_TEXT, limit))
        except Error as error:
            if "context was destroyed" not in error.message:
                raise
