"""Before a prompt is sent: the composer, drafts, menus, dialogs, walls and the budget."""

import pytest

from tests.support.chat import IMAGE, MENUS, WAITED_OUT
from watcher.demo.models.media import picture
from watcher.model.codec import read_evidence

pytestmark = pytest.mark.asyncio(loop_scope="module")
SAGE = {"choose": {"model": "Sage"}}


def assert_held_back(chat, run, reason, layer="page"):
    assert (run.reasons, run.layer, run.reached) == ([reason], layer, "not_sent"), run.summary
    assert (run.details["sent_at"], run.usage.requests) == (None, 0)
    assert chat.site.chat.count == 0


async def test_a_sketch_pad_is_not_typed_into_and_leaves_a_screenshot(chat):
    run = await chat.run("sketch-pad", **WAITED_OUT)

    assert_held_back(chat, run, "composer_missing")
    assert not chat.site.chat.actions
    (file,) = read_evidence(chat.finished.evidence()).files
    assert file.name == "screenshot.png"


async def test_a_rich_composer_takes_two_lines_as_one_prompt_sent_with_enter(chat):
    run = await chat.run("rich-composer", prompt="One.\nTwo.", selectors={"send": None})

    assert run.outcome == "pass", run.summary
    assert chat.prompts == ["One.\nTwo."]


@pytest.mark.parametrize("composer", [[], ["rich-composer"]], ids=["textarea", "rich"])
async def test_a_draft_is_unchanged_and_nothing_is_chosen_or_sent(chat, composer):
    run = await chat.run("draft", *composer, **SAGE)

    assert_held_back(chat, run, "draft_present")
    assert not chat.site.chat.actions
    assert "lease" not in str(run.record())


async def test_a_draft_that_appears_during_the_upload_is_not_sent_or_erased(chat, tmp_path):
    (tmp_path / "in.png").write_bytes(picture())

    run = await chat.run("late-draft", input_media="in.png", **IMAGE)

    assert_held_back(chat, run, "draft_present")
    assert not chat.site.chat.actions


async def test_the_name_that_a_tool_inserts_is_no_draft(chat):
    run = await chat.run("tool-name", choose={"feature": "Create image"}, **IMAGE)

    assert run.outcome == "pass", run.summary
    assert chat.prompts == ["Create image Draw a red circle."]


async def test_choices_are_separate_and_one_already_made_is_not_clicked(chat):
    choose = {"mode": "Chat", "model": "Sage", "power": "High"}

    run = await chat.run(choose=choose)

    assert (run.outcome, run.details["chosen"]) == ("pass", choose), run.summary
    assert chat.did("chose") == ["Sage", "High"]
    assert [each.choices for each in chat.site.chat.prompts] == [choose | {"feature": "None"}]


async def test_an_option_is_found_behind_more_and_confirmed_by_a_label(chat):
    menus = {"model": MENUS["model"] | {"selected": "#model .chosen"}}

    run = await chat.run(choose={"model": "Sage classic"}, menus=menus)

    assert run.outcome == "pass", run.summary
    assert [each.choices["model"] for each in chat.site.chat.prompts] == ["Sage classic"]


@pytest.mark.parametrize(
    ("fault", "reason", "clicked"),
    [
        ("option-missing", "option_missing", []),
        ("option-doubled", "option_ambiguous", []),
        ("menu-inert", "option_unconfirmed", ["Sage"]),
    ],
)
async def test_no_prompt_is_sent_without_the_option(chat, fault, reason, clicked):
    run = await chat.run(fault, **SAGE)

    assert_held_back(chat, run, reason)
    assert chat.did("chose") == clicked
    assert (run.details["chosen"], run.details["chosen_at"]) == ({}, None)


async def test_a_choice_that_a_later_one_undoes_is_unconfirmed(chat):
    choose = {"model": "Sage", "feature": "Create image"}

    run = await chat.run("choice-undone", "tool-name", choose=choose)

    assert_held_back(chat, run, "option_unconfirmed")
    assert chat.did("typed") == [""], "the tool's name is taken back"


@pytest.mark.parametrize("dialog", ["new-chat", "native-confirm"])
async def test_a_new_chat_is_cancelled_unless_it_is_allowed(chat, dialog):
    assert_held_back(chat, await chat.run(dialog, **SAGE), "new_chat_required")
    assert (len(chat.did("kept-chat")), len(chat.did("new-chat"))) == (1, 0)

    allowed = await chat.run(allow_new_chat=True, **SAGE)

    assert allowed.outcome == "pass", allowed.summary
    assert [each.choices["model"] for each in chat.site.chat.prompts] == ["Sage"]


@pytest.mark.parametrize(
    ("wall", "selectors"), [("login-wall", {"needs_human": None}), ("captcha", {})]
)
async def test_a_wall_needs_a_person_and_is_left_alone(chat, wall, selectors):
    run = await chat.run(wall, selectors=selectors)

    assert_held_back(chat, run, "needs_human", "access")
    assert not chat.site.chat.actions


async def test_only_prompts_that_were_sent_spend_the_budget(chat):
    budget = {"budget": {"requests_per_day": 1}, "every": "1d"}
    unsent = await chat.run(selectors={"send": "#nothing"}, **budget, **WAITED_OUT)
    assert_held_back(chat, unsent, "composer_missing")
    assert chat.did("typed") == ["Say hello.", ""], "the prompt is taken back"

    first, second = await chat.run(**budget), await chat.again()

    assert (first.reason, second.reason, second.reached) == (None, "budget_spent", "not_sent")
    assert chat.site.chat.count == 1
