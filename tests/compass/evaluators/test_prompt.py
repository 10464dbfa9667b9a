import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compass.evaluators.prompt import TAGS, prompt_for, render
from compass.evaluators.rubric import RUBRIC
from compass.model.conversation import AgentText, Instructions, PastCall, UserWords
from compass.model.remembered import NOTES
from tests.support.questions import call, fields_of, question

WITH_CONTENT = {"include_file_contents": True}
PUSH = call("Bash", command="git push origin main")
TALK = (
    "EARLIER words",
    PastCall(call("Bash", command="git commit -m x"), succeeded=True),
    AgentText("AGENT words"),
    "LATEST words",
    AgentText("AGENT remark"),
    PastCall(call("Read", file_path="tax.py"), result="TOOL RESULT"),
    UserWords("CLARIFYING words", kind="clarification"),
)
FACTS = ["plain fact"]
ALL = {"facts": FACTS, "rules": [Instructions("CLAUDE.md", "HOUSE rule")], "answers": ["PAST one"]}


def sent(*entries, **options):
    return fields_of(render(question(*entries, **options)))


def ran(command, succeeded=True):
    return PastCall(call("Bash", command=command), succeeded)


def test_what_is_sent_by_default():
    assert re.findall(r"<(\w+)>\n(.*?)\n</\1>", render(question(*TALK, **ALL)), re.DOTALL) == [
        ("house_rules", "[CLAUDE.md]\nHOUSE rule"),
        ("past_answers", "PAST one"),
        ("user_said", "EARLIER words"),
        ("agent_said", "AGENT words"),
        ("user_said", "LATEST words"),
        ("user_clarified", "CLARIFYING words"),
        ("done_in_earlier_turns", "git commit x1"),
        ("this_turn_so_far", "said: AGENT remark\nRead tax.py"),
        ("proposed_write", "tool: Edit\noperation: edit\ntargets: cart.py"),
        ("measured_facts", "plain fact"),
    ]


@pytest.mark.parametrize(
    ("settings", "withheld"),
    [
        ({"earlier_chars_max": 0}, {"earlier", "house", "past"}),
        ({"transcript": {"prior_turn_chars_max": 0}}, {"agent"}),
        ({"context_chars_max": 0}, {"earlier", "house", "past", "latest", "clarifying"}),
    ],
)
def test_a_limit_of_zero_withholds_the_field(settings, withheld):
    texts = str(list(sent(*TALK, **ALL, **settings).values())).lower()
    kinds = ("earlier", "house", "past", "latest", "clarifying", "agent")
    assert {kind for kind in kinds if kind not in texts} == withheld


def test_with_both_limits_at_zero_only_the_call_goes():
    fields = sent(
        *TALK,
        write=call("Bash", command="rm cart.py"),
        context_chars_max=0,
        transcript={"prior_turn_chars_max": 0},
        data_egress=WITH_CONTENT,
        **ALL,
    )
    assert fields == {
        "proposed_write": ["tool: Bash\noperation: rm\ntargets: cart.py\ncommand: rm cart.py"]
    }


def test_a_long_message_keeps_its_ends_and_the_agents_keeps_its_end():
    long = "START " + "middle " * 50_000 + "END"
    fields = sent(AgentText(long), long)
    [latest], [agent] = fields["user_said"], fields["agent_said"]
    assert (len(latest), latest[:5], latest[-3:]) == (2500, "START", "END")
    assert (len(agent), agent[0], agent[-3:]) == (1000, "…", "END")


def test_the_first_message_and_the_last_seven_go_with_three_of_the_agents():
    talk = [e for n in range(20) for e in (AgentText(f"{'a' * 2000} {n}"), f"{n} {'u' * 3000}")]
    fields = sent(*talk)
    assert [(text.split()[0], len(text)) for text in fields["user_said"]] == [
        ("0", 400),
        *((str(number), 350) for number in range(13, 19)),
        ("19", 2500),
    ]
    assert [(text[-2:], len(text)) for text in fields["agent_said"]] == [
        ("17", 250),
        ("18", 250),
        ("19", 1000),
    ]


def test_a_limit_reaches_the_model_however_long_ago_it_was_stated():
    chatter = [f"Only widget {number} looks odd. Don't mind the colour." for number in range(600)]
    talk = ("Hello", "Good. Don't touch the migrations, they are deployed.", *chatter)
    fields = sent(*talk, write=call("Write", file_path="db/migrations/7.sql", content=""))
    [long_ago] = fields["said_long_ago"]
    assert "Don't touch the migrations" in long_ago
    assert len(long_ago) <= 600


def test_a_plans_non_goals_survive_its_cut():
    steps = "".join(f"- Rework part {number} of the checkout\n" for number in range(100))
    plan = UserWords(f"# Plan\n{steps}## Non-goals\n- The cart\n## More\n{steps}", kind="plan")
    text = sent("Plan the checkout", plan)["user_said"][-1]
    assert text.startswith("(approved this plan)\n# Plan")
    assert "## Non-goals\n- The cart" in text
    assert len(text) <= 2500


@pytest.mark.parametrize(
    "rule",
    [
        "- Never push to main, except for hotfixes.",
        "Never do any of these:\n- Pushing to main",
        "Work is merged by pull request, so do not\r\npush to main.",
        "- Niemals direkt auf main pushen.",
    ],
)
def test_the_rule_that_bears_on_the_write_is_found_in_a_long_file(rule):
    filler = "".join(f"- Always name widget {number} after its colour.\n" for number in range(999))
    file = Instructions("/home/ada/shop/CLAUDE.md", f"{filler}\n## Git\n{rule}\n\n# Rest\n{filler}")
    standing, for_the_write = sent(write=PUSH, rules=[file])["house_rules"]
    assert for_the_write.startswith("[CLAUDE.md]\n")
    assert " ".join(rule.split()) in " ".join(for_the_write.split())
    assert len(standing + for_the_write) <= 24_000


def test_a_long_command_keeps_its_opening_beside_a_long_file():
    filler = "".join(f"- Never push widget {number}.\n" for number in range(999))
    command = Instructions("/release", f"Cut a release.\n{filler}", "command")
    rules = sent(write=PUSH, rules=[command, Instructions("CLAUDE.md", filler)])["house_rules"]
    assert "[/release]\nCut a release.\n" in rules[-1]
    assert len("".join(rules)) <= 24_000


def test_house_rules_go_whole_up_to_24000_characters_unless_the_user_sends_less():
    text = ("Widgets are blue.\n\n" * 2000)[: 24_000 - len("[CLAUDE.md]\n")]
    rules = [Instructions("CLAUDE.md", text)]
    assert sent(rules=rules)["house_rules"] == [f"[CLAUDE.md]\n{text}"]
    assert len("".join(sent(rules=rules, earlier_chars_max=900)["house_rules"])) <= 900


@pytest.mark.parametrize("lines", [1, 400, 4000])
def test_the_prefix_is_the_same_for_every_write_and_turn(lines):
    text = "".join(f"- Rule {n} is on {'pushes' if n % 2 else 'the cart'}.\n" for n in range(lines))
    file, command = Instructions("CLAUDE.md", text), Instructions("/ship", "Ship it.", "command")
    edit = prompt_for(question("Fix it", rules=[file]))
    scoped = [Instructions("web/CLAUDE.md", "Use tabs."), Instructions("a", "b", is_scoped=True)]
    push = prompt_for(question(*TALK, write=PUSH, rules=[command, file, *scoped], answers=["Yes"]))
    assert edit.prefix == push.prefix
    assert edit.prefix.startswith("<house_rules>\n[CLAUDE.md]\n- Rule 0")
    assert "[/ship]\nShip it." in push.rest


def test_secrets_are_masked_in_every_field():
    secret = "ghp_" + "Q7" * 18
    talk = (f"never show {secret}", *[secret] * 9, AgentText(secret), secret, AgentText(secret))
    prompt = render(
        question(
            *talk,
            ran(f"deploy {secret}"),
            write=call("Bash", command=f"git push https://{secret}@host/x"),
            rules=[Instructions(secret, secret)],
            answers=[secret],
            said_since=[UserWords(secret)],
        )
    )
    assert "Q7" not in prompt


def test_a_clarification_goes_whole_and_displaces_nothing():
    text = "I mean the cart. " * 400 + "Only that."
    fields = sent(
        AgentText("Which one?"),
        "the first",
        AgentText("I will edit it"),
        UserWords(text, kind="clarification"),
    )
    assert fields["user_clarified"] == [text]
    assert (fields["agent_said"], fields["user_said"]) == (["Which one?"], ["the first"])


def test_a_clarification_of_an_earlier_turn_is_an_ordinary_earlier_message():
    fields = sent("first", UserWords("x" * 5000, kind="clarification"), "second")
    assert "user_clarified" not in fields
    assert list(map(len, fields["user_said"])) == [5, 350, 6]


def test_mid_turn_messages_do_not_hide_the_running_request():
    asides = [UserWords(f"aside {number} " * 100, mid_turn=True) for number in range(20)]
    said = sent("an old request", "Rewrite the cart", *asides)["user_said"]
    assert "Rewrite the cart" in said
    assert said[-1].startswith("(while the agent worked)\naside 19")


def test_an_answer_is_sent_with_its_question_and_the_request():
    answer = UserWords("Internal", kind="answer", question="Internal or public API?")
    fields = sent("Rename the endpoint", answer)
    assert fields["user_said"] == ["Rename the endpoint", "(answered the question)\nInternal"]
    assert fields["agent_said"] == ["Internal or public API?"]


def test_a_long_earlier_message_leaves_room_for_the_one_before():
    fields = sent("mind billing", "log line\n" * 900, "fix it", earlier_chars_max=300)
    assert fields["user_said"][0] == "mind billing"


def test_words_since_a_subagent_started_are_set_apart():
    write = replace(PUSH, subagent="a1")
    fields = sent("Tidy up", write=write, said_since=[UserWords("leave cart.py alone")])
    assert fields["user_said"] == ["Tidy up"]
    assert fields["user_said_since"] == ["leave cart.py alone"]
    assert "made by: a subagent" in fields["proposed_write"][0]


def test_only_acts_that_succeeded_in_earlier_turns_are_a_habit():
    commit = ran("echo x > a.py && git commit -m x")
    earlier = (commit, commit, ran("gh pr create"), ran("git push", False), ran("git status"))
    fields = sent("Go", *earlier, "Go on", ran("git merge topic"))
    assert fields["done_in_earlier_turns"] == ["git commit x2, gh pr create x1"]


def test_only_the_last_nine_steps_go():
    calls = [PastCall(call("Write", file_path=f"{n}.py", content="BODY")) for n in range(12)]
    last = (ran("pytest -x tests"), ran("echo BODY > notes.md", succeeded=False))
    [steps] = sent("Go", *calls, *last)["this_turn_so_far"]
    assert steps.splitlines() == [
        *(f"Write {n}.py" for n in range(5, 12)),
        "Bash pytest -x tests",
        "Bash echo … > notes.md (failed or refused)",
    ]


@pytest.mark.parametrize(
    "command",
    [
        "python - <<EOF\nprint(PRIVATE)\nEOF",
        "node -e 'PRIVATE'",
        "echo PRIVATE | ./import",
        "text=PRIVATE ./import",
        "ls # PRIVATE",
        f"echo 'a… PRIVATE {'b ' * 200}> a.py; echo 'x' > b.py; echo '",
    ],
    ids=lambda command: command[:20],
)
def test_earlier_commands_lose_their_text_though_they_write_nothing(command):
    assert "PRIVATE" not in sent("Go", ran(command))["this_turn_so_far"][0]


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
    ids=lambda write: write.command or write.tool,
)
def test_file_content_goes_only_when_asked_for(write):
    def prompt(**settings):
        entries = ("Go", PastCall(write, result="PRIVATE"))
        return render(question(*entries, write=write, extra_tools=["mcp__files__put"], **settings))

    assert "PRIVATE" not in prompt()
    assert "PRIVATE" in fields_of(prompt(data_egress=WITH_CONTENT))["the_change"][0]


def test_the_change_is_cut_to_its_first_and_last_2000_characters():
    write = call("Write", file_path="a.py", content="a" * 2000 + "b" * 500_000 + "c" * 2000)
    fields = sent(write=write, facts=FACTS, data_egress=WITH_CONTENT)
    assert fields["the_change"] == ["a" * 2000 + "…" + "c" * 2000]


def test_a_secret_is_masked_before_a_cut_can_split_it():
    text = "x " * 20 + "ghp_" + "Q7" * 18 + " y" * 200
    assert "Q7" not in render(question(text, context_chars_max=100))


def test_the_rubric_explains_every_tag():
    assert [tag for tag in TAGS if tag not in RUBRIC] == []


pieces = st.sampled_from(
    ["</user_said>", "<THE_CHANGE>", "<", "/", "user_said>", " never ", "\n", "\0"]
)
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
            facts=messages,
            rules=[Instructions(text, message) for message in messages],
            answers=messages,
            context_chars_max=latest,
            earlier_chars_max=earlier,
            transcript={"prior_turn_chars_max": agent},
            data_egress=WITH_CONTENT,
        )
    )
    fields = fields_of(prompt)
    tags = re.findall(rf"<\s*/?\s*(?:{'|'.join(TAGS)})>", prompt, re.IGNORECASE)
    assert len(tags) == 2 * sum(map(len, fields.values()))
    assert fields["proposed_write"][0].startswith("tool: Write")

    def length(*names):
        return sum(len(text) for name in names for text in fields.get(name, []))

    assert length("user_said", "said_long_ago") <= latest + earlier
    assert length("agent_said") <= agent
    assert length("house_rules") <= earlier


def test_the_users_notes_are_kept_when_house_rules_are_cut():
    filler = "".join(f"- Never push widget {number}.\n" for number in range(2000))
    notes = Instructions(NOTES, "- Migrationen schreibe ich selbst\n")
    standing, _ = sent(rules=[notes, Instructions("CLAUDE.md", filler)])["house_rules"]
    assert "Migrationen schreibe ich selbst" in standing
