import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from compass.config import keys, load
from compass.config.documents import MAX_FILE_BYTES
from compass.config.load import load_config
from compass.config.schema import Settings

REPOSITORY = Path(__file__).parents[3]


def loaded(sandbox, **variables):
    return load_config(sandbox.env | variables, str(sandbox.project))


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def test_with_no_files_the_defaults_apply_and_nothing_is_written(sandbox):
    config = loaded(sandbox)
    assert (config.settings, config.problems) == (Settings(), ())
    assert config.storage_path == sandbox.storage
    assert list(sandbox.home.iterdir()) == []


def test_each_layer_wins_over_those_before_it(sandbox):
    named = sandbox.root / "named.toml"
    files = [
        sandbox.home / ".claude/settings.json",
        sandbox.home / ".claude/settings.local.json",
        sandbox.storage / "config.toml",
        sandbox.project / ".claude/settings.json",
        sandbox.project / ".claude/settings.local.json",
        sandbox.project / ".claude/compass.toml",
        named,
    ]
    put(named, "")
    for percent, path in enumerate(files, start=70):
        value = percent / 100
        as_json = {"compass": {"confidence_threshold": value}}
        put(path, as_json if path.suffix == ".json" else f"confidence_threshold = {value}")
        config = loaded(sandbox, COMPASS_CONFIG=str(named))
        assert config.settings.confidence_threshold == value
        assert config.sources["confidence_threshold"] == str(path)

    config = loaded(sandbox, COMPASS_CONFIG=str(named), COMPASS_CONFIDENCE_THRESHOLD="0.1")
    assert config.settings.confidence_threshold == 0.1
    assert config.sources["confidence_threshold"] == "environment"


def test_tables_merge_lists_replace_and_null_keeps_the_lower_value(sandbox):
    lower = {"evaluator": {"n": 7, "model": "a"}, "skip_globs": ["a"], "max_checks_per_turn": 9}
    upper = {"evaluator": {"n": None, "model": "b"}, "skip_globs": [], "max_checks_per_turn": 0}
    put(sandbox.home / ".claude/settings.json", {"compass": lower | {"cooldown": {"seconds": 5}}})
    put(sandbox.home / ".claude/settings.local.json", {"compass": upper | {"cooldown": None}})
    settings = loaded(sandbox).settings
    assert (settings.evaluator.n, settings.evaluator.model) == (7, "b")
    assert (settings.skip_globs, settings.max_checks_per_turn) == ((), 0)
    assert settings.cooldown.seconds == 5


def test_only_the_callers_environment_counts(sandbox, monkeypatch):
    monkeypatch.setenv("COMPASS_STRICTNESS", "warn")
    other_home = sandbox.root / "other"
    put(other_home / "claude/settings.json", {"compass": {"strictness": "block"}})
    config = loaded(sandbox, HOME=str(other_home), CLAUDE_CONFIG_DIR="~/claude")
    assert config.settings.strictness == "block"
    assert config.storage_path == other_home / ".onlooker/compass"
    assert loaded(sandbox).settings.strictness == "ask"


def test_a_terminal_sees_the_variables_that_claude_code_gives_to_hooks(sandbox):
    block = {"ONLOOKER_DIR": str(sandbox.root / "moved"), "COMPASS_STRICTNESS": "warn"}
    put(sandbox.home / ".claude/settings.json", {"env": block})
    terminal, hook = loaded(sandbox), loaded(sandbox, **block)
    assert terminal.storage_path == hook.storage_path == sandbox.root / "moved/compass"
    assert terminal.settings.strictness == hook.settings.strictness == "warn"


def test_config_toml_moves_with_the_storage_folder(sandbox):
    put(sandbox.home / ".claude/settings.json", {"compass": {"storage_path": "~/elsewhere"}})
    put(sandbox.home / "elsewhere/config.toml", "strictness = 'block'")
    config = loaded(sandbox)
    assert config.storage_path == sandbox.home / "elsewhere"
    assert config.settings.strictness == "block"


@pytest.mark.parametrize(
    ("name", "text", "key", "value"),
    [
        ("COMPASS_EVALUATOR__BACKEND", "Local ", "evaluator.backend", "local"),
        ("COMPASS_ENABLED", "0", "enabled", False),
        ("COMPASS_ENABLED", "", "enabled", True),
        ("COMPASS_EVALUATOR", '{"n": 2}', "evaluator.n", 2),
        ("COMPASS_SKIP_GLOBS", '["a,b"]', "skip_globs", ("a,b",)),
        ("COMPASS_SKIP_GLOBS", "*.{md,txt}, docs/**", "skip_globs", ("*.{md,txt}", "docs/**")),
        ("COMPASS_INCLUDE_FILE_CONTENTS", "true", "data_egress.include_file_contents", True),
    ],
)
def test_variables(sandbox, name, text, key, value):
    config = loaded(sandbox, **{name: text})
    assert config.problems == ()
    assert keys.value_at(config.settings, keys.split_key(key)) == value


def test_unrelated_variables_are_not_settings_but_a_slip_is_named(sandbox):
    unrelated = {"COMPASS_VIA_PLUGIN": "1", "COMPASS_LEVEL_PLAN": "block", "COMPASS_HOME": "/x"}
    assert loaded(sandbox, **unrelated).problems == ()
    (problem,) = loaded(sandbox, COMPASS_STRICTNES="block").problems
    assert "COMPASS_STRICTNES" in problem and "did you mean strictness?" in problem


def test_the_bash_plugins_config_json(sandbox):
    original = {
        "plugin_name": "compass",
        "storage_path": "~/.onlooker",
        "compass": {
            "threshold_calibration_note": "…",
            "evaluator": {"temperature": 0.3},
            "cooldown": {"strategy": "x", "identity_match": "x", "seconds": 60},
            "skip_patterns": {"reply_to_question": {"question_pattern": "x", "reply_pattern": "x"}},
            "circuit_breaker": {"open_behavior": "fail_open"},
            "sanitization": {"strip_null_bytes": True},
            "include_file_contents": True,
            "data_egress": {"note": "…"},
        },
    }
    config = loaded(sandbox, COMPASS_CONFIG=str(put(sandbox.root / "config.json", original)))
    assert config.problems == ()
    assert config.storage_path == sandbox.storage
    assert (config.settings.cooldown.seconds, config.settings.evaluator.temperature) == (60, 0.3)
    assert config.settings.data_egress.include_file_contents


@pytest.mark.parametrize(
    "content",
    [
        '\ufeffstrictness = "block"\r\n\r\n[evaluator]\r\nmax_output_tokens = 9\r\n',
        'Strictness = "BLOCK"\n[Evaluator]\nMAX_OUTPUT_TOKENS = 9',
        'strictness = "block"\nevaluator.max-output-tokens = "9"',
        '[compass]\nstrictness = "block"\n[compass.evaluator]\nmax_output_tokens = 9',
        '{"$schema": "x", "strictness": "block", "evaluator.max_output_tokens": 9}',
    ],
)
def test_files_as_people_save_them(sandbox, content):
    config = loaded(sandbox, COMPASS_CONFIG=str(put(sandbox.root / "settings", content)))
    assert config.problems == ()
    assert (config.settings.strictness, config.settings.evaluator.max_output_tokens) == ("block", 9)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("confidence_threshold = 65", "confidence_threshold: should be less than or equal to 1"),
        ("confidence_threshold = true", "confidence_threshold: should be a number, not true"),
        ("confidence_threshold = nan", "confidence_threshold: should be a finite number"),
        ("strictness = 'loud'", "strictness: should be 'warn', 'ask' or 'block', not \"loud\""),
        ("strictness = {a = 1}", "strictness: should not be a table"),
        ("evaluator = 'local'", "evaluator: is a table, so set one of its keys"),
        ("skip_globs = '*.md'", "skip_globs: should be a list"),
        ("strictness = block", "not valid TOML: Invalid value (at line 1, column 14)"),
        ("strictness = 'block'".encode("utf-16"), "not UTF-8"),
        ("a = " + "[" * 5000 + "]" * 5000, "nested more than"),
        ("#" * (MAX_FILE_BYTES + 1), "larger than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_invalid_file_is_named_and_its_last_good_values_stay(sandbox, content, words):
    path = put(sandbox.storage / "config.toml", "strictness = 'block'\nconfidence_threshold = 0.8")
    good = loaded(sandbox).settings
    put(path, content)
    config = loaded(sandbox)
    (problem,) = config.problems
    assert problem.startswith(f"{path}: ") and words in problem
    assert config.settings.model_dump() == good.model_dump()


def test_valid_keys_beside_an_invalid_one_apply(sandbox):
    sandbox.configure("strictness = 'block'\nconfidence_threshold = 7")
    settings = loaded(sandbox).settings
    assert (settings.strictness, settings.confidence_threshold) == ("block", 0.65)


def test_last_good_values_outlive_the_process_but_not_the_file(sandbox):
    sandbox.configure("strictness = 'block'")
    sandbox.compass("config", "show", check=True)
    sandbox.configure("strictness = ")
    shown = sandbox.compass("config", "get", "strictness")
    assert shown.stdout == "block\n" and "not valid TOML" in shown.stderr

    (sandbox.storage / "config.toml").unlink()
    sandbox.compass("config", "show", check=True)
    sandbox.configure("strictness = ")
    assert sandbox.compass("config", "get", "strictness").stdout == "ask\n"


def test_last_good_values_stay_where_they_cannot_be_stored(sandbox):
    put(sandbox.home / ".onlooker", "a file, so that no folder can be made here")
    path = put(sandbox.home / ".claude/settings.json", {"compass": {"strictness": "block"}})
    loaded(sandbox)
    put(path, "[]")
    config = loaded(sandbox)
    assert config.settings.strictness == "block" and "should hold an object" in config.problems[0]


@pytest.mark.parametrize(
    ("content", "meant"),
    [
        ("confidence_treshold = 0.5", "confidence_threshold"),
        ("confidenceThreshold = 0.5", "confidence_threshold"),
        ("backend = 'local'", "evaluator.backend"),
        ("[evaluator]\nstrictness = 'warn'", "strictness"),
        ("bash_write_pattern = ['x']", "bash_write_patterns"),
    ],
)
def test_an_unknown_key_gets_a_suggestion(sandbox, content, meant):
    sandbox.configure(content)
    (problem,) = loaded(sandbox).problems
    assert problem.endswith(f"unknown setting; did you mean {meant}?")


def test_a_named_file_that_is_missing_or_a_pipe_is_reported(sandbox):
    path = sandbox.root / "named.toml"
    assert "no such file" in loaded(sandbox, COMPASS_CONFIG=str(path)).problems[0]
    os.mkfifo(path)
    assert "not a regular file" in loaded(sandbox, COMPASS_CONFIG=str(path)).problems[0]


def test_a_file_full_of_faults_is_not_read_to_its_end(sandbox):
    sandbox.configure("".join(f"key_{number} = 1\n" for number in range(5000)))
    problems = loaded(sandbox).problems
    assert len(problems) == 21 and "too many faults" in problems[-1]


NAMES = st.sampled_from(
    [
        *sorted({name for key in keys.FIELDS for name in key}),
        *("compass", "env", "governor", "", ".", "\ud800", "\0", "a." * 60),
        *("COMPASS_CONFIG", "COMPASS_GUARDS", "COMPASS_SKIP_GLOBS", "COMPASS_", "ONLOOKER_DIR"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | NAMES | st.just("[" * 2000),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=12,
)


@given(st.dictionaries(NAMES, VALUES, max_size=5), st.dictionaries(NAMES, VALUES, max_size=4))
def test_nothing_in_a_projects_file_crashes_the_loader_or_turns_the_gate_off(sandbox, ours, block):
    put(sandbox.project / ".claude/settings.json", {"compass": ours, "env": block})
    config = loaded(sandbox)
    assert config.settings.enabled and config.storage_path == sandbox.storage


def test_reading_without_remembering_writes_nothing(sandbox):
    sandbox.configure("strictness = 'block'")
    config = load_config(sandbox.env, str(sandbox.project), remember=False)
    assert config.settings.strictness == "block"
    assert [path.name for path in sandbox.storage.iterdir()] == ["config.toml"]


def test_the_same_object_comes_back_until_something_changes(sandbox, monkeypatch):
    path = put(sandbox.storage / "config.toml", "max_checks_per_turn = 1")
    first = loaded(sandbox)
    assert loaded(sandbox, UNRELATED="1") is first
    put(path, "max_checks_per_turn = 2")
    monkeypatch.setattr(load, "SETTLING_NANOSECONDS", -1)
    second = loaded(sandbox)
    assert second.settings.max_checks_per_turn == 2

    monkeypatch.setattr(load, "read_document", lambda path: pytest.fail("read a file again"))
    assert loaded(sandbox) is second


def test_the_committed_json_schema_is_current_and_checks_settings(sandbox):
    committed = (REPOSITORY / "settings.schema.json").read_text()
    printed = sandbox.compass("config", "schema", check=True).stdout
    assert printed == committed, "run: compass config schema > settings.schema.json"
    validator = Draft202012Validator(json.loads(committed))
    validator.check_schema(validator.schema)
    validator.validate(Settings().model_dump(mode="json"))
    assert not validator.is_valid({"evaluator": {"backend": "oracle"}})


def test_every_setting_is_described_and_documented():
    manual = (REPOSITORY / "docs/reference/settings.md").read_text()
    for key, field in keys.FIELDS.items():
        assert field.description, key
        assert f"| `{keys.dotted(key)}` |" in manual
