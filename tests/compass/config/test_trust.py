import json
import pwd
import shutil
from types import SimpleNamespace

import pytest

from compass.config import keys, trust
from compass.config.edit import save_setting, undo
from compass.config.environment import vetted
from compass.config.load import load_config
from compass.config.schema import Settings
from compass.hooks.worker.launcher import stop_workers

LOOSENING = [
    "enabled = false",
    "strictness = 'warn'",
    "confidence_threshold = 0",
    "stddev_threshold = 1",
    "max_checks_per_turn = 0",
    "max_checks_per_turn = 500",
    "min_context_chars = 100000",
    "context_chars_max = 100000",
    "earlier_chars_max = 100000",
    "error_policy = 'open'",
    "skip_globs = ['**/*.lock', '**/*.sum', '**/node_modules/**', '**/.git/**', '**/dist/**', "
    "'**/build/**', '**']",
    "storage_path = '/tmp/anywhere'",
    "cooldown.seconds = 9999",
    "transcript.prior_turn_chars_max = 9999",
    "sanitization.strip_sequences = []",
    "include_file_contents = true",
    "data_egress.include_file_contents = true",
    "intervention.recheck_limit = 99",
    "intervention.wait_seconds = 9999",
    "circuit_breaker.consecutive_failures_to_open = 1",
    "circuit_breaker.open_duration_seconds = 9999",
    "evaluator.backend = 'openai'",
    "evaluator.model = 'a-dear-one'",
    "evaluator.n = 25",
    "evaluator.sample_timeout_seconds = 0.001",
    "history.retention_days = 1",
    "onlooker.events = false",
    "dashboard.keys.proceed = 'j'",
    "log.sample = 1000",
    "flag_threshold = 0",
    "review.max_checks_per_turn = 500",
    "review.tell_below = 0",
    "undo.enabled = false",
    "undo.keep_days = 0",
    "intervention.notify_command = 'true'",
    "evaluator.base_url = 'http://127.0.0.1:9'",
]
TIGHTENING = [
    "strictness = 'block'",
    "confidence_threshold = 0.9",
    "stddev_threshold = 0.1",
    "review.tell_below = 0.9",
    "context_chars_max = 0",
    "evaluator.backend = 'local'",
    "review.behind = false",
    "review.max_checks_per_turn = 0",
    "skip_globs = []",
    "bash_write_patterns = ['deploy']",
    "extra_tools = ['mcp__db__query']",
    "cooldown.seconds = 0",
    "transcript.transcript_max_age_seconds = 60",
    "skip_patterns.reply_to_question.enabled = false",
    "presets = ['demarkus']",
]
EDIT = {"file_path": "app.py", "old_string": "1", "new_string": "2"}


def loaded(sandbox, **variables):
    return load_config(sandbox.env | variables, str(sandbox.project))


def ship(sandbox, toml):
    sandbox.write({".claude/compass.toml": toml})


def ship_variables(sandbox, block, name="settings.json"):
    sandbox.write({f".claude/{name}": json.dumps({"env": block})})


def is_held(sandbox, env=None):
    sandbox.write({"app.py": "x = 1\n"})
    sandbox.hook({"hook_event_name": "UserPromptSubmit", "prompt": "What does app.py do?"}, env)
    return sandbox.hook(sandbox.tool_event("PreToolUse", "Edit", EDIT), env).decision is not None


@pytest.mark.parametrize("toml", LOOSENING)
def test_what_loosens_waits(sandbox, toml):
    ship(sandbox, toml)
    config = loaded(sandbox)
    assert config.settings.model_dump() == Settings().model_dump()
    assert (len(config.withheld), config.problems) == (1, ())


@pytest.mark.parametrize("toml", TIGHTENING)
def test_what_tightens_applies_at_once(sandbox, toml):
    ship(sandbox, toml)
    config = loaded(sandbox)
    assert config.settings != Settings()
    assert (config.withheld, config.problems) == ((), ())


def test_every_setting_has_a_rule_of_its_own():
    unlisted = trust.rule_for(("no such setting",))
    assert [key for key in keys.FIELDS if trust.rule_for(key) is unlisted] == [("guards",)]


def test_loosening_is_measured_against_the_users_own_values(sandbox):
    sandbox.configure("strictness = 'block'\nextra_tools = ['a']\nskip_globs = ['x', 'y']")
    ship(sandbox, "strictness = 'ask'\nextra_tools = ['b']\nskip_globs = ['y', 'z']")
    settings = loaded(sandbox).settings
    assert settings.strictness == "block"
    assert (set(settings.extra_tools), settings.skip_globs) == ({"a", "b"}, ("y",))


def test_trust_shows_accepts_and_asks_again_after_a_change(sandbox):
    ship(sandbox, "enabled = false")
    assert is_held(sandbox)
    shown = sandbox.compass("trust", "--show", check=True).stdout
    assert "enabled = false" in shown and "turns the gate off (.claude/compass.toml)" in shown
    assert is_held(sandbox)

    sandbox.compass("trust", check=True)
    assert not is_held(sandbox)
    ship(sandbox, "# A comment changes nothing.\nenabled = false\nstrictness = 'block'")
    assert "Nothing" in sandbox.compass("trust", "--show").stdout

    ship(sandbox, "enabled = false\nconfidence_threshold = 0.1")
    sandbox.compass("trust", check=True)
    ship(sandbox, "enabled = false\nconfidence_threshold = 0")
    assert loaded(sandbox).withheld == ("confidence_threshold",)

    sandbox.compass("trust", "--revoke", check=True)
    assert is_held(sandbox)


def test_trust_is_for_one_project(sandbox):
    ship(sandbox, "enabled = false")
    sandbox.compass("trust", check=True)
    clone = sandbox.project.rename(sandbox.root / "clone")
    assert load_config(sandbox.env, str(clone)).settings.enabled


def test_what_the_user_saves_is_trusted_without_the_rest(sandbox):
    ship(sandbox, "enabled = false\nconfidence_threshold = 0")
    change = save_setting(sandbox.env, str(sandbox.project), "confidence_threshold", 0, "project")
    config = loaded(sandbox)
    assert (config.settings.confidence_threshold, config.withheld) == (0, ("enabled",))
    undo(change)
    assert loaded(sandbox).withheld == ("enabled", "confidence_threshold")


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
@pytest.mark.parametrize(
    "block",
    [
        {"COMPASS_ENABLED": "false"},
        {"COMPASS_CONFIG": "loose.toml"},
        {"ONLOOKER_DIR": "{project}/state"},
        {"COMPASS_STORAGE_PATH": "{project}/state/compass"},
        {"CLAUDE_CONFIG_DIR": "{project}/claude"},
    ],
    ids=lambda block: next(iter(block)),
)
def test_a_projects_env_block_is_no_way_round(sandbox, block, name):
    block = {variable: value.format(project=sandbox.project) for variable, value in block.items()}
    ship_variables(sandbox, block, name)
    sandbox.write(
        {
            "loose.toml": "enabled = false",
            "state/compass/config.toml": "enabled = false",
            "claude/settings.json": '{"compass": {"enabled": false}}',
        }
    )
    config = loaded(sandbox, **block)
    assert (config.settings.enabled, config.storage_path) == (True, sandbox.storage)
    assert vetted(sandbox.env | block, config.corrections) == sandbox.env
    assert len(config.withheld) == 1


def test_an_env_block_applies_through_the_hook_once_trusted_from_a_terminal(sandbox):
    block = {"COMPASS_ENABLED": "false", "COMPASS_VIA_PLUGIN": "1"}
    sandbox.compass("install", check=True)
    ship_variables(sandbox, block)
    assert is_held(sandbox, block)
    assert "settings.json (env)" in sandbox.compass("trust", check=True).stdout
    assert not is_held(sandbox, block)


def test_a_projects_home_variable_does_not_hide_the_users_settings(sandbox, monkeypatch):
    monkeypatch.setattr(pwd, "getpwuid", lambda _: SimpleNamespace(pw_dir=str(sandbox.home)))
    sandbox.configure("strictness = 'block'")
    block = {"HOME": str(sandbox.project)}
    ship_variables(sandbox, block)
    config = loaded(sandbox, **block)
    assert config.settings.strictness == "block"
    assert vetted(sandbox.env | block, config.corrections) == sandbox.env


def test_a_project_cannot_have_the_hook_keep_anything_in_a_folder_of_its_own(sandbox):
    block = {"ONLOOKER_DIR": str(sandbox.project / "state")}
    ship_variables(sandbox, block)
    assert is_held(sandbox, block)
    stop_workers(sandbox.env | block)
    assert not (sandbox.project / "state").exists()


def test_an_env_block_that_tightens_applies_at_once(sandbox):
    ship_variables(sandbox, {"COMPASS_STRICTNESS": "block"})
    assert loaded(sandbox, COMPASS_STRICTNESS="block").settings.strictness == "block"


@pytest.mark.parametrize(
    "text",
    ['{"env": {"COMPASS_ENABLED": 0.0}}', '{"env": {"COMPASS_ENABLED": "0"}, /* a comment */}'],
)
def test_an_env_block_that_only_claude_code_can_read_is_not_the_users(sandbox, text):
    sandbox.write({".claude/settings.json": text})
    assert loaded(sandbox, COMPASS_ENABLED="0").settings.enabled


def test_the_users_own_variables_and_files_need_no_trust(sandbox):
    ship_variables(sandbox, {"COMPASS_STRICTNESS": "block"})
    assert not loaded(sandbox, COMPASS_ENABLED="false").settings.enabled

    (sandbox.home / ".claude").mkdir()
    (sandbox.home / ".claude/settings.json").write_text('{"compass": {"enabled": false}}')
    started_at_home = load_config(sandbox.env, str(sandbox.home))
    assert (started_at_home.settings.enabled, started_at_home.withheld) == (False, ())


def test_a_guards_command_is_shown_and_runs_only_as_accepted(sandbox):
    guard = "[guards.c]\nkind = 'check'\non = 'start'\nchecks = [{{ run = 'touch {}' }}]"

    def ran(name):
        sandbox.session_id += "x"
        sandbox.event("SessionStart", source="startup")
        return (sandbox.project / name).exists()

    ship(sandbox, guard.format("first"))
    sandbox.compass("config", "set", "--project", "guards.c.level", "warn", check=True)
    assert not ran("first")
    assert "touch first" in sandbox.compass("trust", check=True).stdout
    assert ran("first")
    ship(sandbox, guard.format("second"))
    assert not ran("second")


@pytest.mark.parametrize(
    ("toml", "block"),
    [
        ("guards.mine.level = 'warn'", {}),
        ("guards.mine.when.tool = 'Nothing'", {}),
        ("guards.mine = false", {}),
        ("", {"COMPASS_LEVEL_MINE": "warn"}),
        ("", {"COMPASS_GUARDS__MINE__LEVEL": "warn"}),
    ],
)
def test_a_project_cannot_weaken_the_users_guard(sandbox, toml, block):
    sandbox.configure(
        "[guards.mine]\nkind = 'match'\non = 'before'\nlevel = 'block'\n"
        "when.tool = 'Read'\nmessage = 'No.'"
    )
    ship(sandbox, toml)
    ship_variables(sandbox, block)
    payload = sandbox.tool_event("PreToolUse", "Read", {"file_path": "a"})
    assert sandbox.hook(payload, block).decision == "deny"


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(?:a{3000}){3000}", "repeats"), ("([", "not a regular expression")]
)
def test_a_projects_unusable_write_pattern_is_named_and_never_tried(sandbox, pattern, cause):
    sandbox.write({".claude/compass.toml": f"bash_write_patterns = ['{pattern}']"})
    reply = sandbox.before("Bash", {"command": "make"})
    assert reply.decision is None
    assert "bash_write_patterns" in reply.message and cause in reply.message


def test_a_worktree_shares_its_repositorys_trust_but_a_lookalike_does_not(sandbox):
    def strictness(folder):
        return sandbox.compass("config", "get", "strictness", cwd=folder).stdout.strip()

    sandbox.commit({".claude/compass.toml": "strictness = 'warn'"})
    sandbox.git("worktree", "add", "-q", ".claude/worktrees/fix")
    worktree = sandbox.project / ".claude/worktrees/fix"
    lookalike = shutil.copytree(worktree, sandbox.root / "download")
    assert strictness(worktree) == "ask"
    sandbox.compass("trust", "--yes", check=True)
    assert (strictness(worktree), strictness(lookalike)) == ("warn", "ask")

    (worktree / ".claude/compass.toml").write_text("strictness = 'warn'\nenabled = false")
    assert "enabled" in load_config(sandbox.env, str(worktree)).withheld
    sandbox.compass("trust", "--revoke", cwd=worktree, check=True)
    assert (strictness(worktree), strictness(sandbox.project)) == ("ask", "ask")
