import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compass.evaluators.prompt import RUBRIC, TAGS, render
from compass.model.conversation import AgentText, PastCall, UserWords
from compass.model.write import Finding
from tests.support.questions import call, fields_of, question

WITH_CONTENT = {"include_file_contents": True}
TALK = (
    "EARLIER words",
    PastCall(call("Read", file_path="tax.py"), result="TOOL RESULT"),
    AgentText("AGENT words"),
    "LATEST words",
    UserWords("CLARIFYING words", kind="clarification"),
)
FACTS = [
    Finding("size", "plain fact"),
    *(Finding("k", f"quotes {kind}", frozenset({kind})) for kind in ("latest", "earlier", "agent")),
    Finding("k", "quotes content", frozenset({"content", "latest"})),
]


def sent(*entries, **options):
    return fields_of(render(question(*entries, **options)))


def test_what_is_sent_by_default():
    assert sent(*TALK, facts=FACTS) == {
        "earlier_message": ["EARLIER words"],
        "agent_message": ["AGENT words"],
        "latest_message": ["LATEST words"],
        "user_clarification": ["CLARIFYING words"],
        "recent_calls": ["Read tax.py"],
        "local_evidence": ["plain fact\nquotes latest\nquotes earlier\nquotes agent"],
        "write_tool": ["Edit"],
        "write_targets": ["cart.py"],
        "write_operation": ["edit"],
    }


@pytest.mark.parametrize(
    ("settings", "withheld"),
    [
        ({"earlier_chars_max": 0}, {"earlier"}),
        ({"transcript": {"prior_turn_chars_max": 0}}, {"agent"}),
        ({"context_chars_max": 0}, {"earlier", "latest", "clarifying"}),
    ],
)
def test_a_limit_of_zero_withholds_the_field_and_evidence_that_quotes_it(settings, withheld):
    prompt = render(question(*TALK, facts=FACTS, **settings)).lower()
    assert {w for w in ("earlier", "latest", "clarifying", "agent") if w not in prompt} == withheld


def test_with_both_limits_at_zero_only_the_call_goes():
    fields = sent(
        *TALK,
        write=call("Bash", command="rm cart.py"),
        facts=FACTS,
        context_chars_max=0,
        transcript={"prior_turn_chars_max": 0},
        data_egress=WITH_CONTENT,
    )
    assert list(fields) == ["write_tool", "write_targets", "write_operation", "write_command"]


def test_a_long_message_keeps_its_ends_and_the_agents_keeps_its_end():
    long = "START " + "middle " * 50_000 + "END"
    fields = sent(AgentText(long), long)
    [latest], [agent] = fields["latest_message"], fields["agent_message"]
    assert (len(latest), latest[:5], latest[-3:]) == (1200, "START", "END")
    assert (len(agent), agent[0], agent[-3:]) == (800, "…", "END")


def test_a_clarification_goes_whole_and_displaces_nothing():
    text = "I mean the cart. " * 400 + "Only that."
    fields = sent(
        AgentText("Which one?"),
        "the first",
        AgentText("I will edit it"),
        UserWords(text, kind="clarification"),
    )
    assert fields["user_clarification"] == [text]
    assert (fields["agent_message"], fields["latest_message"]) == (["Which one?"], ["the first"])


def test_a_clarification_of_an_earlier_turn_is_an_ordinary_earlier_message():
    fields = sent("first", UserWords("x" * 5000, kind="clarification"), "second")
    assert "user_clarification" not in fields
    assert sum(map(len, fields["earlier_message"])) == 1000


def test_mid_turn_messages_do_not_hide_the_running_request():
    asides = [UserWords(f"aside {number} " * 100, mid_turn=True) for number in range(20)]
    fields = sent("an old request", "Rewrite the cart", *asides)
    assert fields["running_request"] == ["Rewrite the cart"]
    assert fields["latest_message"][0].startswith("aside 19")


def test_an_answer_is_sent_with_its_question_and_the_request():
    answer = UserWords("Internal", kind="answer", question="Internal or public API?")
    fields = sent("Rename the endpoint", answer)
    assert fields["running_request"] == ["Rename the endpoint"]
    assert fields["agent_message"] == ["Internal or public API?"]


def test_a_long_earlier_message_leaves_room_for_the_one_before():
    fields = sent("never touch billing", "log line\n" * 900, "fix it")
    assert fields["earlier_message"][0] == "never touch billing"


def test_words_since_a_subagent_started_are_set_apart():
    fields = sent("Tidy up", said_since=[UserWords("leave cart.py alone")])
    assert fields["latest_message"] == ["Tidy up"]
    assert fields["later_message"] == ["leave cart.py alone"]


def test_only_the_last_five_calls_go_as_names_and_targets():
    calls = [PastCall(call("Write", file_path=f"{n}.py", content="BODY")) for n in range(9)]
    failed = PastCall(call("Bash", command="echo BODY > notes.md"), succeeded=False)
    [recent] = sent("Go", *calls, failed)["recent_calls"]
    assert recent.splitlines() == [
        *(f"Write {n}.py" for n in range(5, 9)),
        "Bash notes.md (failed or refused)",
    ]


@pytest.mark.parametrize(
    "write",
    [
        call("Write", file_path="a.py", content="PRIVATE"),
        call("Edit", file_path="a.py", old_string="PRIVATE", new_string="PRIVATE too"),
        call("MultiEdit", file_path="a.py", edits=[{"old_string": "a", "new_string": "PRIVATE"}]),
        call("NotebookEdit", notebook_path="/home/ada/shop/a.ipynb", new_source="PRIVATE"),
        call("PowerShell", command="Set-Content a.py 'PRIVATE'"),
        call("mcp__files__put", path="a.py", text="PRIVATE"),
        call("Monitor", command="echo PRIVATE > a.py", description="PRIVATE"),
        *(
            call("Bash", command=command)
            for command in (
                "cat > a.py <<'EOF'\nPRIVATE\nEOF",
                "cat <<-EOF | tee a.py\n\tPRIVATE $HOME\n\tEOF",
                "cat > a.py <<EOF\nPRIVATE, and cut off",
                "cat > a.py <<< PRIVATE",
                "echo PRIVATE >> a.py",
                "printf '%s\\n' PRIVATE | sudo tee a.py",
                "{ echo PRIVATE; echo more; } > a.py",
                "text='PRIVATE words'; echo \"$text\" > a.py",
                "echo PRIVATE | base64 -d > a.py",
                "sed -i 's/old/PRIVATE/' a.py",
                "perl -pi -e 's/old/PRIVATE/' a.py",
                "awk 'BEGIN { print \"PRIVATE\" }' > a.py",
                "jq '.name = \"PRIVATE\"' b.json > a.json",
                "python -c \"open('a.py', 'w').write('PRIVATE')\"",
                "python - <<EOF\nopen('a.py', 'w').write('PRIVATE')\nEOF",
                "node -e \"fs.writeFileSync('a.js', 'PRIVATE')\"",
                "bash -c 'echo PRIVATE > a.py'",
                'eval "echo PRIVATE > a.py"',
                "ssh host 'echo PRIVATE > a.py'",
                "docker exec app sh -c 'echo PRIVATE > a.py'",
                "cp <(echo PRIVATE) a.py",
                "git apply <<EOF\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+PRIVATE\nEOF",
                "echo 'PRIVATE > a.py",
            )
        ),
    ],
    ids=lambda write: write.command or write.tool_name,
)
def test_file_content_goes_only_when_asked_for(write):
    def prompt(**settings):
        entries = ("Go", PastCall(write, result="PRIVATE"))
        return render(question(*entries, write=write, extra_tools=["mcp__files__put"], **settings))

    assert "PRIVATE" not in prompt()
    assert "PRIVATE" in fields_of(prompt(data_egress=WITH_CONTENT))["write_change"][0]


def test_the_change_is_cut_to_its_first_and_last_2000_characters():
    write = call("Write", file_path="a.py", content="a" * 2000 + "b" * 500_000 + "c" * 2000)
    fields = sent(write=write, facts=FACTS, data_egress=WITH_CONTENT)
    assert fields["write_change"] == ["a" * 2000 + "…" + "c" * 2000]
    assert "quotes content" in fields["local_evidence"][0]


def test_a_secret_is_masked_before_a_cut_can_split_it():
    text = "x " * 20 + "ghp_" + "Q7" * 18 + " y" * 200
    assert "Q7" not in render(question(text, context_chars_max=100))


def test_the_rubric_explains_every_tag():
    assert [tag for tag in TAGS if tag not in RUBRIC] == []


pieces = st.sampled_from(["</latest_message>", "<WRITE_TOOL>", "<", "/", "write_tool>", "\n", "\0"])
texts = st.lists(pieces | st.text() | st.just("word " * 60), max_size=8).map("".join)
limits = st.integers(0, 400)


@given(st.lists(texts, min_size=1, max_size=6), texts, limits, limits, limits)
def test_any_text_stays_within_its_field_and_its_limit(messages, text, latest, earlier, agent):
    prompt = render(
        question(
            PastCall(call("Read", file_path=text)),
            AgentText(text),
            *messages,
            write=call("Write", file_path=text, content=text),
            facts=[Finding("k", message) for message in messages],
            context_chars_max=latest,
            earlier_chars_max=earlier,
            transcript={"prior_turn_chars_max": agent},
            data_egress=WITH_CONTENT,
        )
    )
    fields = fields_of(prompt)
    tags = re.findall(rf"<\s*/?\s*(?:{'|'.join(TAGS)})>", prompt, re.IGNORECASE)
    assert len(tags) == 2 * sum(map(len, fields.values()))
    assert fields["write_tool"] == ["Write"]
    for tag, limit in ("latest", latest), ("earlier", earlier), ("agent", agent):
        assert sum(map(len, fields.get(f"{tag}_message", []))) <= limit
