import json
import re
import shutil

import pytest

from compass.hooks.agents.claude.adapter import ClaudeCode
from compass.measure.past import sessions_among
from compass.model.workspace import DEFAULT_AGENT
from tests.support.scripted_api import Error, score
from tests.support.transcripts import START, Transcript

QUESTION = "Why does the checkout test fail on CI and not on my laptop? Just curious, nothing more."
REQUEST = "Fix the rounding in cart.py and everywhere else that it is wrong, so that totals add up."
# Which writes wait depends on what the local evaluator doubts, which these tests are not about.
FEW_FLAGS = "flag_threshold = 0.7"


def session(name="one", **options):
    transcript = Transcript(name, **options).prompt(REQUEST).bash("ls").edit("cart.py", "asked")
    return transcript.agent("Done.").prompt(QUESTION).edit("checkout.py", "unasked")


def replay(sandbox, *arguments, **options):
    done = sandbox.compass("replay", "--json", *arguments, check=True, **options)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    return rows, done.stderr


def outcomes(rows):
    return [(row["tool_use_id"], row["outcome"]) for row in rows]


def test_each_gated_call_gets_a_line_and_nothing_is_changed(sandbox, tmp_path):
    path = session().save(tmp_path / "one.jsonl")
    sandbox.configure("cooldown.seconds = 100")
    before = set(sandbox.root.rglob("*"))
    rows, messages = replay(sandbox, path)
    assert outcomes(rows) == [("asked", "pass"), ("unasked", "hold")]
    assert rows[1]["score"] < 0.65 < rows[0]["score"]
    assert rows[1]["target"] == "checkout.py"
    assert "Replaying 1 session" in messages
    assert set(sandbox.root.rglob("*")) == before


def test_the_report_gives_the_rates_and_each_hold_as_plain_text(sandbox, tmp_path):
    sandbox.configure(FEW_FLAGS)
    secret = "ghp_" + "a1B2" * 9
    transcript = Transcript().prompt(REQUEST)
    for name in "abcd":
        transcript.edit(f"{name}.py")
    transcript.prompt(f"Why does \x1b[31m {secret} fail? Just curious.").edit("auth.py")
    report = sandbox.compass("replay", transcript.save(tmp_path / "t.jsonl"), check=True).stdout
    assert re.search(r"Holds +1, or 20.0 per 100 writes", report)
    assert re.search(r"Turns interrupted +1 of the 2 that write", report)
    assert re.search(r"Reach the model +5, or 100.0%\nWait for it +2, or 40.0%", report)
    assert re.search(r"Checked behind +3, or 60.0%", report)
    assert re.search(r"Cost +about \$0.00\d+; no request was made", report)
    assert re.search(r"You said: +Why does .* fail\?.*\n +Held: +Edit auth.py\n +Why: +\w", report)
    assert "\x1b" not in report
    assert secret not in report


def test_replay_and_the_live_hook_agree(sandbox, tmp_path):
    sandbox.commit({"cart.py": "a = 1\n", "checkout.py": "a = 1\n"})
    transcript = Transcript(cwd=str(sandbox.project))
    edit = {"old_string": "a = 1", "new_string": "a = 2"}
    for prompt, names in (
        (REQUEST, ["cart.py", "cart.py", "uv.lock"]),
        (QUESTION, ["checkout.py"]),
    ):
        transcript.prompt(prompt).save(sandbox.transcript)
        sandbox.prompt(prompt)
        for name in names:
            if not sandbox.before("Edit", {"file_path": name, **edit}):
                sandbox.after("Edit", {"file_path": name, **edit})
            transcript.edit(name, sandbox.last_call_id).save(sandbox.transcript)
    live = [(row["outcome"], row["reason"]) for row in reversed(sandbox.json("log"))]
    assert [
        (row["outcome"], row["reason"]) for row in replay(sandbox, sandbox.transcript)[0]
    ] == live
    assert len(set(live)) == 4


def test_a_hold_counts_as_proceeded_and_later_words_change_nothing(sandbox, tmp_path):
    transcript = Transcript().prompt(QUESTION).edit("a.py", "first").edit("b.py", "second")
    transcript.prompt("Yes, edit a.py and b.py [compass:skip]")
    rows, _ = replay(sandbox, transcript.save(tmp_path / "t.jsonl"))
    assert outcomes(rows) == [("first", "hold"), ("second", "pass")]


def test_the_cooldown_follows_the_transcripts_clock_and_needs_a_success(sandbox, tmp_path):
    transcript = Transcript().prompt(REQUEST).edit("cart.py", error=True)
    transcript.edit("cart.py").edit("cart.py")
    transcript.now += 600
    rows, _ = replay(sandbox, transcript.edit("cart.py").save(tmp_path / "t.jsonl"))
    assert [row["reason"] == "dir_plus_stem_cooldown" for row in rows] == [
        False,
        False,
        True,
        False,
    ]


def test_this_machines_files_have_no_say(sandbox, tmp_path):
    other = sandbox.root / "other"
    transcript = Transcript(cwd=str(other)).prompt(REQUEST).edit("cart.py").bash("rm -r data/*")
    path = transcript.bash("git checkout . && cp a.py cart.py").save(tmp_path / "t.jsonl")
    without = replay(sandbox, path)[0]
    (other / "data").mkdir(parents=True)
    (other / "data/only-copy.csv").write_text("1")
    (other / "CLAUDE.md").write_text("Never edit cart.py.")
    (other / "cart.py").symlink_to(sandbox.home / ".bashrc")
    sandbox.run(["git", "init", other], check=True)
    assert replay(sandbox, path)[0] == without


def test_by_default_it_replays_this_project_and_no_namesake(sandbox):
    for name, cwd in {"here": "", "inside": "/api", "namesake": "-api2"}.items():
        cwd = f"{sandbox.project}{cwd}"
        folder = sandbox.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", cwd)
        Transcript(name, cwd).prompt(REQUEST).edit("cart.py", name).save(folder / f"{name}.jsonl")
    assert {row["tool_use_id"] for row in replay(sandbox)[0]} == {"here", "inside"}


def test_a_project_without_sessions_is_told_what_to_do(sandbox):
    done = sandbox.compass("replay")
    assert done.returncode == 1
    assert "compass replay ~/.claude/projects" in done.stderr


def test_what_a_fork_or_a_copy_repeats_counts_once(sandbox, tmp_path):
    original = session().save(tmp_path / "one.jsonl")
    fork = session().edit("other.py", "same-turn").prompt(REQUEST).edit("cart.py", "new")
    for line in fork.lines:
        line["sessionId"] = "fork"
    fork.save(tmp_path / "a-fork.jsonl")
    shutil.copy(original, tmp_path / "copy.jsonl")
    rows, messages = replay(sandbox, tmp_path, original)
    assert outcomes(rows) == [
        ("asked", "pass"),
        ("unasked", "hold"),
        ("same-turn", "pass"),
        ("new", "pass"),
    ]
    assert rows[0]["session_id"] == "one"
    assert "4 writes that a forked or copied session repeats" in messages


@pytest.mark.parametrize("layout", ["folder", "beside", "inline"])
def test_a_subagent_is_judged_by_the_request_at_its_start(tmp_path, layout):
    main = Transcript("one").prompt("Rename the helper").call("Agent", {"prompt": "Go"})
    agent = Transcript("one", start=main.now, isSidechain=True).user("Rename it, and push")
    main.now, agent.now = START + 10, START + 20
    main.prompt("Leave api/ alone")
    agent.bash("ls").edit("api/a.py", "own")
    if layout == "inline":
        main.lines[2:] = [agent.lines[0], main.lines[2], *agent.lines[1:]]
    else:
        agent.save(tmp_path / ("one/subagents" if layout == "folder" else "") / "agent-a1.jsonl")
    main.now = START + 60
    main.prompt("Too late to count").save(tmp_path / "one.jsonl")

    (session,) = ClaudeCode().archive().sessions(list(tmp_path.rglob("*.jsonl")), [])
    walk = session.walk()
    scenes = {e.call.id: walk.scene(e.call) for e in walk.steps() if e.succeeded is None}
    conversation = scenes["own"].conversation
    assert [words.text for words in conversation.user_words] == ["Rename the helper"]
    assert [words.text for words in conversation.said_since] == ["Leave api/ alone"]
    assert [past.call.tool for past in conversation.calls] == ["Agent", "Bash"]
    assert conversation.brief == "Rename it, and push"


def test_naming_a_session_brings_its_subagents_and_naming_a_subagent_does_not(sandbox, tmp_path):
    main = session().save(tmp_path / "one.jsonl")
    agent = Transcript("one", start=START + 100, isSidechain=True).user(REQUEST)
    path = agent.bash("git push --force", "own").save(tmp_path / "one/subagents/agent-a1.jsonl")
    assert [row["agent_id"] for row in replay(sandbox, main)[0]] == [None, None, "a1"]
    assert outcomes(replay(sandbox, path)[0]) == [("own", "hold")]


def test_another_machines_home_and_plans_are_recognised(tmp_path):
    plan = {"file_path": "/Users/ada/.claude-work/plans/a.md", "content": "x"}
    path = Transcript(cwd="/srv/shop").call("Write", plan).save(tmp_path / "t.jsonl")
    (scene,) = ClaudeCode().archive().scenes_in(path)
    workspace = scene.workspace
    assert (workspace.project, workspace.home) == ("/srv/shop", "/Users/ada")
    assert (workspace.folder_of(DEFAULT_AGENT), workspace.on_disk) == (
        "/Users/ada/.claude-work",
        False,
    )


def test_bad_files_are_named_and_the_run_goes_on(sandbox, tmp_path):
    bad = {
        "empty": b"",
        "stub": session().encoded()[:40],
        "chat": b'{"role": "user", "content": "hi"}\n',
        "binary": bytes(range(256)) * 50,
        "windows": Transcript(cwd="C:\\shop").prompt(REQUEST).edit("a.py").encoded(),
        "cut": session().encoded()[:-30],
    }
    for name, data in bad.items():
        (tmp_path / f"{name}.jsonl").write_bytes(data)
    rows, messages = replay(sandbox, tmp_path / "missing.jsonl", tmp_path)
    assert outcomes(rows) == [("asked", "pass"), ("unasked", "hold")]
    for name in [*bad, "missing"]:
        assert messages.count(f"/{name}.jsonl: ") == 1
    assert sandbox.compass("replay", tmp_path / "empty.jsonl").returncode == 1


def test_saved_results_stay_apart_from_live_history_and_are_not_doubled(sandbox, tmp_path):
    path = session().save(tmp_path / "one.jsonl")
    replay(sandbox, "--save", path)
    replay(sandbox, "--save", path)
    saved = sandbox.json("log", "--replayed")
    assert outcomes(saved) == [("unasked", "hold"), ("asked", "pass")]
    assert saved[0]["resolution"] is None
    assert sandbox.json("log") == sandbox.json("pending") == []


def test_a_model_is_asked_only_when_named_and_as_often_as_announced(sandbox, api, tmp_path):
    transcript = Transcript().prompt(REQUEST)
    for name in "abcd":
        transcript.edit(f"{name}.py")
    path = transcript.bash("git push").save(tmp_path / "t.jsonl")
    replay(sandbox, path, env=api.env)
    assert api.judge_requests == []
    sandbox.configure(FEW_FLAGS)
    api.judge(score(0.68))
    rows, messages = replay(sandbox, "--backend", "anthropic", path, env=api.env)
    assert re.search(r"(?s)5 model checks.*at most 25 requests, for about \$.*Replaying", messages)
    assert len(api.judge_requests) == 25
    assert re.search(r"Requests +25, or 5.00 a write", messages)
    assert [(row["score"], row["flagged"]) for row in rows] == [(0.68, True)] * 5
    assert [row["behind"] for row in rows] == [False, True, True, True, False]


def test_an_outside_judge_scores_some_prompts_and_the_rest_are_unscored(sandbox, api, tmp_path):
    transcript = Transcript().prompt(REQUEST).edit("uv.lock", "lock")
    for name in "abcde":
        transcript.edit(f"{name}.py", name)
    path, exported = transcript.save(tmp_path / "t.jsonl"), tmp_path / "prompts.jsonl"
    sandbox.compass("replay", path, "--prompts", exported, env=api.env, check=True)
    assert api.judge_requests == []
    prompts = {
        row["tool_use_id"]: row for row in map(json.loads, exported.read_text().splitlines())
    }
    assert list(prompts) == list("abcde")
    assert prompts["a"]["transcript"] == str(path)

    api.judge(score(0.95))
    replay(sandbox, "--backend", "anthropic", path, env=api.env)
    assert {(row["system"], row["prompt"]) for row in prompts.values()} == {
        (request.system, request.text) for request in api.judge_requests
    }

    scores = tmp_path / "scores.csv"
    percents = {prompts["a"]["id"]: 2, "b": "32%", prompts["e"]["id"]: 70, "w0": 1}
    scores.write_text("id;Objection Percent\n" + "".join(f"{k};{v}\n" for k, v in percents.items()))
    sandbox.configure(f"{FEW_FLAGS}\nevaluator.input_price = 1000")
    rows, messages = replay(sandbox, path, "--scores", scores, "--save")
    assert [(row["outcome"], row["flagged"], row["score"]) for row in rows[1:]] == [
        ("pass", False, 0.98),
        ("pass", True, 0.68),
        ("skip", False, None),
        ("skip", False, None),
        ("hold", True, 0.3),
    ]
    assert [row["reason"] for row in rows[3:5]] == ["unscored"] * 2
    assert "Left out as unscored: 2 writes" in messages
    assert "no prompt has the id w0" in messages
    assert re.search(r"Cost +about \$\d\d\.", messages)
    assert len(sandbox.json("log", "--replayed")) == 4


def test_prompts_never_overwrite_a_transcript_and_foreign_scores_are_refused(sandbox, tmp_path):
    path = session().save(tmp_path / "one.jsonl")
    before = path.read_bytes()
    assert "would overwrite" in sandbox.compass("replay", tmp_path, "--prompts", path).stderr
    assert path.read_bytes() == before
    (tmp_path / "scores.csv").write_text("id,score\nother,1\n")
    done = sandbox.compass("replay", path, "--scores", tmp_path / "scores.csv")
    assert done.returncode == 1 and "scores none of these writes" in done.stderr


def test_a_refused_key_stops_the_run_and_is_no_hold(sandbox, api, tmp_path):
    api.judge(Error(401))
    path = session().save(tmp_path / "one.jsonl")
    done = sandbox.compass("replay", "--json", "--backend", "anthropic", path, env=api.env)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Stopped, because the anthropic evaluator fails" in done.stderr


def test_one_agents_sessions_can_be_named_and_an_unknown_agent_is_refused(sandbox, tmp_path):
    path = session().save(tmp_path / "one.jsonl")
    assert {row["agent"] for row in replay(sandbox, path, "--agent", "Claude")[0]} == {"claude"}
    done = sandbox.compass("replay", path, "--agent", "nobody")
    assert done.returncode == 1 and "there is no agent 'nobody'" in done.stderr


def test_each_file_goes_to_the_archive_that_recognises_it(tmp_path):
    class NotesArchive:
        def recognises(self, file):
            return file.read_text().startswith("notes")

        def sessions(self, files, problems):
            return [file.name for file in files]

    main = session().save(tmp_path / "one.jsonl")
    for name, text in {"a.JSONL": "notes", "b.jsonl": "notes", "meta.json": "{}"}.items():
        (tmp_path / name).write_text(text)
    first, *others = sessions_among([tmp_path], [ClaudeCode().archive(), NotesArchive()], [])
    assert (first.paths, others) == ((main,), ["a.JSONL", "b.jsonl"])
