"""The providers' SDKs, imported on first use: together they would double the time to collect."""

from importlib import import_module


class _Lazy:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        if attribute.startswith("__") or "pytest" in attribute:  # collection probes every global
            raise AttributeError(attribute)
        return getattr(import_module(self._name), attribute)


anthropic, genai, openai = _Lazy("anthropic"), _Lazy("google.genai"), _Lazy("openai")
