"""Guards as people really type them."""

GOOD = 'guards.good = { kind = "match", level = "block", when.command = "ls", message = "No" }'


def test_invalid_guards_are_named_and_the_others_run(agent, sandbox):
    faults = {
        'kind = "match", message = "x", when = { word = "a" }': (
            ".when.word: unknown key; did you mean words?"
        ),
        'kind = "match", message = "x", when = { regex = "(" }': ".when.regex: not a regular",
        'kind = "match", message = "x", when = { regex = "(a{999}){999}" }': ".when.regex: its co",
        'kind = "match", message = "x", when = { tool = "mcp__a__*" }': ".when.tool: is a regular",
        'kind = "match", message = "x", when = [{ edits = "3" }]': ".when[0].edits: must be a",
        'kind = "match", message = "x", on = "stop", when = { tool = "a" }': ": tool, command and",
        'kind = "match"': ": a match guard needs message",
        'kind = "matches"': ".kind: must be 'match', 'require'",
        'level = "block"': ".kind: is missing",
        'kind = "require", any = [{ plan = true, file = "a" }]': ".any[0]: needs exactly one of",
        'kind = "require", any.read.rn = "ls"': ".any.read.rn: unknown key; did you mean run?",
        'kind = "validate", fields."a.b" = { type = "string" }': '.fields."a.b".type: must be',
        'kind = "check", checks = [{ builtin = "lint" }]': ".checks[0].builtin: must be",
        'kind = "check", checks = [{ guard = "nobody" }]': ".checks: no check guard nobody is on",
    }
    bad = "".join(f"guards.g{number} = {{ {keys} }}\n" for number, keys in enumerate(faults))
    agent.configure(bad + "guards.five = 5\n" + GOOD, ["demarcus"])
    assert agent.try_command("ls").decision == "deny"
    assert "'demarcus' is not one of demarkus" in agent.start().message
    assert sandbox.prompt("hello") == {}, "it is said once"

    errors, file = sandbox.compass("guards", "list").stderr, sandbox.storage / "config.toml"
    for number, cause in enumerate(faults.values()):
        assert f"{file}: guards.g{number}{cause}" in errors
    assert "guards.five: must be a table" in errors


def test_a_change_to_a_misspelt_guard_is_not_ignored(agent, sandbox):
    agent.configure(
        'guards.publish_gate.level = "block"\nguards.jurnal.enabled = false\n'
        'guards.tier1.level = "ask"\nguards.another-projects.enabled = false',
        ["demarkus"],
    )
    agent.configure_project('guards.recal.level = "ask"')
    faults = [line.partition(": ")[2] for line in agent.start().message.splitlines()]
    assert faults == [
        "guards.publish_gate.kind: is missing; did you mean guards.publish-gate?",
        "guards.jurnal.kind: is missing; did you mean guards.journal?",
        "guards.recal.kind: is missing; did you mean guards.recall?",
    ]


def test_keys_and_choices_may_be_in_any_case_but_arguments_keep_theirs(agent, sandbox):
    toml = """
        [guards.Mail]
        Kind = "Validate"
        ON = ["Before"]
        When = { Tool = "mcp__mail__send" }
        Fields.replyTo = { Type = "Text", Required = true }
        Escalate = { From = 1, Level = "BLOCK" }
    """
    agent.configure_project("\ufeff" + toml.replace("\n", "\r\n"))
    assert sandbox.before("mcp__mail__send", {"replyTo": "ann"}) == {}
    assert sandbox.before("mcp__mail__send", {"replyto": "ann"}).decision == "deny"

    agent.configure_project('guards.a = { Kind = "check", On = "start", Checks.Run = "touch ran" }')
    assert "runs `touch ran`" in agent.start().message
    assert not (sandbox.project / "ran").exists()


def test_a_level_that_can_hold_nothing_is_pointed_out(agent):
    agent.configure(GOOD.replace("command", "words"))
    assert agent.listed()["good"]["state"].startswith("only advises")
