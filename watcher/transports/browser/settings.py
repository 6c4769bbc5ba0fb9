"""The settings of the one browser that all probes share."""

from pydantic import Field

from watcher.base.fields import ConfigPath, Settings, Verbatim


class BrowserSettings(Settings):
    executable: ConfigPath | None = Field(
        None, description="Default: WATCHER_CHROMIUM, Chromium on PATH, or Playwright's own."
    )
    max_pages: int = Field(4, ge=1, le=100, description="Open at once.")
    args: list[Verbatim] = Field(default_factory=list, description="More flags for Chromium.")
