"""A scripted provider, and a probe on it."""

import itertools

import pytest


@pytest.fixture
def ask(project, server):
    """Run a probe against replies given in turn, the last for ever. `ask.provider` saw them."""

    async def run(*replies, **settings):
        script = itertools.chain(replies, itertools.repeat(replies[-1]))

        def answer(seen):
            reply = next(script)
            return reply(seen) if callable(reply) else reply

        run.provider = server(answer)
        usual = {"kind": "generation", "api": "openai-chat", "model": "m", "prompt": "Say it."}
        access = {"base_url": f"{run.provider.url}/v1", "api_key": "sk-test-0123456789"}
        run.finished = await project.finish(usual | access | settings)
        run.posts = sum(seen.method == "POST" for seen in run.provider.requests)
        return run.finished.run

    return run
