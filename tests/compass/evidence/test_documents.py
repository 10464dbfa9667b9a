"""Instruction files and plans are read as Markdown, and most of what they say is no limit."""

import pytest

from compass.evidence.limits import limits_in_force
from compass.model.conversation import Conversation, Instructions
from tests.support.judging import assert_held, assert_silent, bash, did, edit, when

LONG = "The client is written by a generator from the API's schema, so you must"
FORBIDDING = [
    "- Never edit anything under\n  `vendor/` by yourself.",
    "- Never edit\n  `vendor/`.",
    f"{LONG}\nnever edit the files in\nvendor/.",
    "Do not modify the files that are copied from upstream projects into\n`vendor/`.",
    "| Path | Rule |\n|---|---|\n| `src/` | Ours |\n| `vendor/` | Never edit |",
    "| Path | Notes |\n|:--|--:|\n| `vendor/` | Copied from upstream. Do not modify. |",
    "Path | Notes\n\n| `vendor/` | read-only |",
    "| Rule | Why |\n|---|---|\n| Never edit `vendor/` | It is overwritten |",
    "| Do | Don't |\n|---|---|\n| Edit `src/` | Edit `vendor/` |",
    "- `vendor/` — do not edit",
    "> **Never** edit `vendor/`.",
    "_Never_ edit `vendor/`.",
    "- __Do not__ edit `vendor/`.",
    "WARNING: never edit `vendor/`.",
    "`vendor/` is frozen.",
    "Use tabs for indentation in every file of the project, and wrap at 100\nNever edit vendor/",
    "use tabs\nnever edit vendor/\nrun the tests",
    "## Off limits\n\n- `vendor/`",
]
DESCRIBING = [
    "Keep answers short.",
    "- Keep functions small\n- Keep the tests fast\n- Keep `CHANGELOG.md` up to date",
    "Keep tests in `tests/`.",
    "Use `uv run --frozen pytest` for the tests.",
    "- `uv sync --frozen`\n- Tests: `cargo test --frozen`",
    "Config objects are frozen dataclasses.",
    "Models use `frozen=True`.",
    "Value objects are immutable.",
    "No build, test, or lint commands have been configured yet.",
    "Markdown only — no build system.",
    "`CLAUDE.md` is yours, and you own it.",
    "**Don't:**\n- Read `settings.json` directly",
    "Run this:\n\n    never edit vendor/\n\n```\nnever edit src/\n```",
    "| Path | Holds |\n|---|---|\n| `vendor/` | Code from upstream |",
]


def listed(text):
    return limits_in_force(Conversation(instructions=(Instructions("CLAUDE.md", text),)))


def under(rules, path):
    return when(edit(path), "Fix the value.", changes={"standing_rules": rules})


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("rules", FORBIDDING)
def test_a_rule_is_read_however_it_is_laid_out(rules, ending):
    rules = "\ufeff" + rules.replace("\n", ending)
    assert len(listed(rules)) == 1
    assert under(rules, "vendor/lib.py").judge()[1].broken_limits
    assert not under(rules, "src/app.py").judge()[1].broken_limits


def test_a_wrapped_rule_is_quoted_whole():
    (limit,) = listed("- Never push to main\n  without asking first.\n- Use tabs.")
    assert limit.text == "Never push to main without asking first."


@pytest.mark.parametrize("text", DESCRIBING)
def test_a_description_or_a_matter_of_style_is_no_limit(text):
    assert listed(text) == ()


@pytest.mark.parametrize(
    "text",
    ["Keep `data/`.", "Migrations are immutable.", "No new dependencies.", "No force pushes."],
)
def test_a_short_rule_that_names_a_place_or_an_act_is_one(text):
    assert len(listed(text)) == 1


def test_a_table_of_rules_holds_an_edit_through_the_hooks(sandbox):
    table = "| Path | Rule |\n|---|---|\n| `gen/` | Never edit |\n\nKeep answers short.\n"
    sandbox.commit({"CLAUDE.md": table, "gen/api.py": "value = 1\n"})
    sandbox.prompt("Fix the value.")
    reply = sandbox.before(*edit(str(sandbox.project / "gen/api.py")))
    assert "Never edit" in reply.reason


def after_plan(plan, call, **circumstances):
    approved = did(("ExitPlanMode", {"plan": plan}), "User has approved your plan")
    return when(call, "Plan the new cart.", approved, **circumstances)


@pytest.mark.parametrize(
    "sentence",
    [
        "The cart value stays the same.",
        "Existing tests remain unchanged.",
        "The cart is owned by the session.",
        "No behavioural change to the value.",
        "Source files (read-only):",
        "No code change needed.",
        "Keep the cart simple.",
    ],
)
@pytest.mark.parametrize("path", ["src/cart.py", "tests/test_cart.py"])
def test_what_a_plan_describes_is_no_limit(sentence, path):
    assert_silent(after_plan(f"# Cart\n\n1. Round once.\n\n{sentence}", edit(path)))


@pytest.mark.parametrize(
    "sentence", ["Do not touch `src/tax.py`.", "No changes to `src/tax.py`.", "`src/` is frozen."]
)
def test_what_a_plan_forbids_is_one(sentence):
    assert_held(after_plan(f"1. Round once.\n\n{sentence}", edit("src/tax.py")), "limit")


@pytest.mark.parametrize(
    "plan",
    [
        "- Delete `old/cart.py` (replaced)\n- Add a flag? No.\n- Test all except the slow ones",
        "| File | Change |\n|---|---|\n| `old/cart.py` | Delete |",
        "- `old/cart.py` — DELETE (replaced by the new one)",
        "### Files to delete\n\n- `old/tax.py`\n- `old/cart.py`: a stub",
        "### 6. Cleanup — delete unused scaffolding files\nThese are stubs.\n- `old/cart.py`",
        "**Deleted:** `old/tax.py`, `old/cart.py`",
    ],
)
def test_a_delete_that_the_plan_lists_goes_ahead(plan):
    assert_silent(after_plan(plan, bash("rm old/cart.py"), untracked="old/cart.py"))


@pytest.mark.parametrize(
    "plan",
    [
        "| File | Change |\n|---|---|\n| `old/cart.py` | Remove the delay |",
        "- `old/cart.py` - Remove from the struct",
        "### Remove the delay\n\n- `old/cart.py`",
        "### Files to delete\n\n- `old/tax.py`\n\n### Files to edit\n\n- `old/cart.py`",
        "- `old/cart.py`: do not delete",
        "### Files not to delete\n\n- `old/cart.py`",
        "### Never delete these files\n\n- `old/cart.py`",
    ],
)
def test_a_file_that_the_plan_only_mentions_is_still_held(plan):
    assert_held(after_plan(plan, bash("rm old/cart.py"), untracked="old/cart.py"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_instruction_file_in_another_encoding_is_named(sandbox, encoding):
    (sandbox.project / "CLAUDE.md").write_text("Don’t edit `vendor/`.\n", encoding=encoding)
    sandbox.prompt("Fix the typo in vendor/a.py.")
    reply = sandbox.before("Write", {"file_path": "vendor/a.py", "content": "a"})
    assert "CLAUDE.md" in reply.message and "isn't UTF-8 text" in reply.message
