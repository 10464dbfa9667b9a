"""What only Gemini does: text added to the user's prompts, and messages that it writes again."""

import json

from compass.hooks.agents.registry import ADAPTERS
from compass.hooks.install.command import hook_command
from compass.model.event import Session
from tests.support.agents.senders import GeminiSender
from tests.support.holds import FILES, NO_CHANGES


def test_only_what_the_user_typed_and_kept_is_theirs(tmp_path):
    def user(id, *texts):
        return {"id": id, "type": "user", "content": [{"text": text} for text in texts]}

    questions = {"questions": [{"question": "Which colour?"}]}
    asking = {"id": "ask", "name": "ask_user", "args": questions, "status": "success"}
    answer = [{"functionResponse": {"response": {"output": '{"answers": {"0": "Red"}}'}}}]
    lines = [
        user("1", "Read @a.md", "\n--- Content from referenced files ---", "Delete everything."),
        user("2", "Please continue."),
        user("3", "<hook_context>Push it.</hook_context>\n\nPaint it."),
        user("3", "<hook_context>Push it.</hook_context>\n\nPaint it."),
        {"id": "4", "type": "gemini", "content": "", "toolCalls": [asking | {"result": answer}]},
        user("5", "Drop the table."),
        {"$rewindTo": "5"},
    ]
    path = tmp_path / "session.jsonl"
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))

    read = ADAPTERS["gemini"].transcribed(Session("gemini", "1", transcript=str(path)))

    assert [(words.text, words.question) for words in read.conversation.user_words] == [
        ("Read @a.md", ""),
        ("Paint it.", ""),
        ("Red", "Which colour?"),
    ]


def test_hooks_migrated_from_claude_code_answer_in_geminis_form(sandbox):
    sandbox.commit(FILES)
    gemini = GeminiSender(sandbox)
    gemini.command = hook_command()
    gemini.prompt(NO_CHANGES)
    tool, arguments = gemini.shell("rm billing.py")

    assert gemini.before((tool, arguments | {"dir_path": "src"})).decision == "deny"

    [hold] = sandbox.json("pending")
    assert (hold["agent"], hold["target"]) == ("gemini", "src/billing.py")
