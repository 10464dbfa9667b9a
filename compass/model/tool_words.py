"""The user's words that arrive as a tool's result: answers to questions, and approved plans.

Case files spell these as Claude Code does.
"""

from collections.abc import Mapping
from typing import Any

from compass.base.fields import object_in, objects_in, text_in
from compass.model.call import Call
from compass.model.conversation import UserWords

QUESTION_TOOL = "AskUserQuestion"
PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode")


def words_of_result(tool_name: str, tool_response: object) -> UserWords | None:
    """The words in a structured result. No other tool's result can hold any."""
    if not isinstance(tool_response, Mapping):
        return None
    if tool_name == QUESTION_TOOL:
        return _answers(tool_response)
    if tool_name in PLAN_TOOLS and not tool_response.get("isAgent"):
        plan = text_in(tool_response, "plan").strip()
        return UserWords(plan, "plan") if plan else None
    return None


def words_of_result_text(call: Call, result: str) -> UserWords | None:
    """The same words, where only the call and the sentence shown to the agent were kept."""
    if call.tool in PLAN_TOOLS and result.startswith("User has approved"):
        plan = text_in(call.arguments, "plan") or result.partition("## Approved Plan:")[2]
        return words_of_result(call.tool, {"plan": plan})
    if call.tool != QUESTION_TOOL:
        return None
    questions = objects_in(call.arguments, "questions")
    answers = {}
    for question in reversed(questions):
        asked = text_in(question, "question")
        before, found, answer = result.rpartition(f'"{asked}"="')
        if found:
            answers[asked] = answer.rpartition('"')[0]
            result = before
    return _answers({"questions": questions, "answers": dict(reversed(answers.items()))})


def _answers(response: Mapping[str, Any]) -> UserWords | None:
    answers, annotations = object_in(response, "answers"), object_in(response, "annotations")
    said = []
    for asked, answer in answers.items():
        said.append(", ".join(map(str, answer)) if isinstance(answer, list) else str(answer or ""))
        said.append(text_in(object_in(annotations, asked), "notes"))
    text = "\n".join(part.strip() for part in said if part.strip())
    if not text:
        return None
    questions = [_with_options(question) for question in objects_in(response, "questions")]
    return UserWords(text, "answer", question="\n".join(questions or answers))


def _with_options(question: Mapping[str, Any]) -> str:
    lines = [text_in(question, "question")]
    for number, option in enumerate(objects_in(question, "options"), 1):
        label, description = text_in(option, "label"), text_in(option, "description")
        lines.append(f"{number}. {label}: {description}" if description else f"{number}. {label}")
    return "\n".join(lines)
