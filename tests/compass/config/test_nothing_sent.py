"""Nothing goes to a model while Compass can't be sure that the user allows it."""

import json

import pytest

LOCAL = {"evaluator": {"backend": "local"}}
USER_TOML = "home/.onlooker/compass/config.toml"
USER_JSON = "home/.claude/settings.json"
PROJECT_TOML = "project/.claude/compass.toml"
PROJECT_JSON = "project/.claude/settings.local.json"
TOLD = "Nothing is sent"


def put(sandbox, name, content):
    path = sandbox.root / name
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    text = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def told_during_a_write(sandbox, name="CHANGELOG.md"):
    prompted = sandbox.prompt(f"Add {name}, and list in it the two fixes that we made today.")
    written = sandbox.before("Write", {"file_path": name, "content": "Fixes"})
    assert written.decision is None
    return f"{prompted.message}\n{written.message}"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (USER_TOML, 'strictness = block\n[evaluator]\nbackend = "local"'),
        (USER_TOML, 'backend = "local"'),
        (USER_TOML, '[evaluater]\nbackend = "local"'),
        (USER_TOML, '[evaluator]\nbackend = "locl"'),
        (USER_TOML, 'evaluator = "local"'),
        (USER_TOML, "earlier_char_max = 0"),
        (USER_TOML, "context_chars_max = -1"),
        (USER_TOML, 'evaluator.backend = "local"'.encode("utf-16")),
        (USER_TOML, '[guards.mine]\nlevel = "warn"\nevaluator.backend = "local"'),
        (USER_TOML, '[dashboard.keys]\nbackend = "local"'),
        (USER_JSON, '{"compass": {"evaluator": {"backend": "local"}},}'),
        (USER_JSON, '{"compass": {"evaluator": {"backend": "local"}}, "compass": {}}'),
        (USER_JSON, {"compas": LOCAL}),
        (USER_JSON, {"compass": {}, "Compass": LOCAL}),
        (USER_JSON, {"compass.evaluator.backend": "local"}),
        (USER_JSON, LOCAL),
        (PROJECT_TOML, "[evaluator]\nbackend = local"),
        (PROJECT_JSON, {"compass": {"backend": "local"}}),
    ],
    ids=lambda value: str(value)[-32:],
)
def test_a_fault_in_any_file_stops_the_sending_until_it_is_mended(sandbox, api, name, content):
    path = put(sandbox, name, content)

    told = told_during_a_write(sandbox)

    assert api.arrivals == []
    assert TOLD in told and path.name in told
    assert TOLD not in told_during_a_write(sandbox, "NEWS.md")
    path.unlink()
    told_during_a_write(sandbox, "HISTORY.md")
    assert len(api.judge_requests) == 1


@pytest.mark.parametrize(
    "variables",
    [
        {"COMPASS_BACKEND": "local"},
        {"COMPASS_EVALUATOR_BACKEND": "local"},
        {"COMPASS_EVALUATOR__BACKEND": "lokal"},
        {"COMPASS_CONFIG": "~/moved.toml"},
    ],
    ids=str,
)
def test_a_fault_in_a_variable_stops_the_sending(sandbox, api, variables):
    sandbox.env |= variables
    assert TOLD in told_during_a_write(sandbox)
    assert api.arrivals == []


@pytest.mark.parametrize("link", [USER_TOML, "home/.claude"])
def test_a_broken_link_to_the_settings_stops_the_sending(sandbox, api, link):
    put(sandbox, link, "").unlink()
    (sandbox.root / link).symlink_to(sandbox.home / "dotfiles/gone")
    assert "link to something that is missing" in told_during_a_write(sandbox)
    assert api.arrivals == []


def test_last_good_values_do_not_keep_the_sending_on(sandbox, api):
    sandbox.configure('evaluator.backend = "anthropic"')
    told_during_a_write(sandbox)
    sandbox.configure("evaluator.backend = local")
    assert TOLD in told_during_a_write(sandbox, "NEWS.md")
    assert len(api.judge_requests) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (PROJECT_TOML, 'evaluator.backend = "Local"'),
        (PROJECT_JSON, {"compass": LOCAL}),
        (PROJECT_JSON, {"env": {"COMPASS_EVALUATOR__BACKEND": "local"}}),
        (PROJECT_TOML, 'evaluator = {backend = "openai", base_url = "http://127.0.0.1:9/v1"}'),
        (PROJECT_TOML, "enabled = false"),
        (PROJECT_TOML, 'sanitization.strip_sequences = ["Project Heron"]'),
    ],
    ids=lambda value: str(value)[-32:],
)
def test_a_project_needs_no_trust_to_stop_the_sending(sandbox, api, name, content):
    put(sandbox, name, content)
    assert TOLD in told_during_a_write(sandbox)
    assert api.arrivals == []


def test_a_trusted_choice_of_local_goes_without_saying(sandbox, api):
    put(sandbox, PROJECT_TOML, 'evaluator.backend = "local"')
    sandbox.compass("trust", "--yes", check=True)
    assert told_during_a_write(sandbox).strip() == ""
    assert api.arrivals == []


@pytest.mark.parametrize(
    "block", [{"COMPASS_EVALUATOR__BACKEND": "auto"}, {"COMPASS_CONFIG": "empty.toml"}], ids=str
)
def test_a_projects_variable_that_may_hide_the_shells_stops_the_sending(sandbox, api, block):
    put(sandbox, "project/empty.toml", "")
    put(sandbox, PROJECT_JSON, {"env": block})
    sandbox.env |= block
    assert "may hide yours" in told_during_a_write(sandbox)
    assert api.arrivals == []

    sandbox.compass("trust", "--yes", check=True)
    told_during_a_write(sandbox, "NEWS.md")
    assert len(api.judge_requests) == 1


def test_doctor_says_why_nothing_is_sent_and_makes_no_request(sandbox, api):
    sandbox.compass("install", check=True)
    sandbox.configure('backend = "local"')
    assert "uses no model (the settings have a fault" in sandbox.compass("doctor").stdout
    assert api.arrivals == []


@pytest.mark.parametrize("backend", [[], ["--backend", "auto"], ["--backend", "anthropic"]])
def test_eval_asks_no_model_and_passes_no_other_judge_off_for_it(sandbox, api, backend):
    put(sandbox, USER_TOML, '[evaluater]\nbackend = "local"')
    done = sandbox.compass("eval", *backend)
    assert (done.returncode, "No model is asked" in done.stderr) == (1, True)
    assert api.arrivals == []
