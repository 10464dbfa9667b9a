import json
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compass.base.errors import CompassError
from compass.config import keys
from compass.config.edit import save_setting, undo
from compass.config.load import load_config

COMMENTED = """\
# Mine
strictness = "block"  # stays strict
cooldown.seconds = 60
intervention = { recheck_limit = 2 }

[evaluator]
# cheap
n = 3
"""


def save(sandbox, key, value, scope="user"):
    return save_setting(sandbox.env, str(sandbox.project), key, value, scope)


def user_text(sandbox):
    return (sandbox.storage / "config.toml").read_bytes().decode()


def in_force(sandbox):
    return load_config(sandbox.env, str(sandbox.project)).settings


def test_set_get_show_and_unset(sandbox):
    sandbox.configure(COMMENTED)
    saved = sandbox.compass("config", "set", "Strictness", "WARN", check=True)
    assert saved.stdout == 'Saved strictness = "warn" in ~/.onlooker/compass/config.toml.\n'
    assert user_text(sandbox) == COMMENTED.replace('"block"', '"warn"')
    assert sandbox.compass("config", "get", "strictness").stdout == "warn\n"
    assert "evaluator.n = 3\n" in sandbox.compass("config", "get", "evaluator").stdout

    rows = {row["key"]: row for row in sandbox.json("config", "show")}
    assert rows["strictness"]["source"] == str(sandbox.storage / "config.toml")
    assert rows["enabled"] == {"key": "enabled", "value": True, "source": "default"}
    assert "# ~/.onlooker/compass/config.toml" in sandbox.compass("config", "show").stdout

    assert 'It is now "ask".' in sandbox.compass("config", "unset", "strictness").stdout
    assert "strictness" not in user_text(sandbox)


@pytest.mark.parametrize(
    ("key", "typed", "cause"),
    [
        ("confidence_threshold", "-1", "should be greater than or equal to 0"),
        ("confidence_threshold", "0,7", "should be a valid number"),
        ("treshold", "1", "did you mean"),
        ("evaluator", "local", "set one of its keys, such as evaluator.backend"),
        ("skip_globs", "[a,b]", 'should be a list such as ["a", "b"]'),
        ("skip_globs", '["a", 3]', "each item should be a valid string, not 3"),
        ("presets", "demarcus", "not one of demarkus"),
        ("bash_write_patterns", "make, seed(", '"seed(": not a regular expression'),
    ],
)
def test_a_bad_value_is_refused_and_nothing_changes(sandbox, key, typed, cause):
    sandbox.configure(COMMENTED)
    refused = sandbox.compass("config", "set", key, typed)
    assert refused.returncode == 1 and cause in refused.stderr
    assert user_text(sandbox) == COMMENTED


def test_a_glob_may_start_with_a_bracket(sandbox):
    sandbox.compass("config", "set", "skip_globs", "[ab]*.txt, *.{c,h}", check=True)
    assert in_force(sandbox).skip_globs == ("[ab]*.txt", "*.{c,h}")


def test_the_storage_folder_in_use_is_shown(sandbox):
    assert sandbox.compass("config", "get", "storage_path").stdout == f"{sandbox.storage}\n"


def test_a_linked_home_is_not_taken_for_the_project(sandbox):
    notes, link = sandbox.home / "notes", sandbox.root / "linked-home"
    notes.mkdir()
    (sandbox.home / ".claude").mkdir()
    link.symlink_to(sandbox.home)
    command = ("config", "set", "--project", "strictness", "block")
    sandbox.compass(*command, cwd=notes, env={"HOME": str(link)}, check=True)
    assert (notes / ".claude/compass.toml").exists()


def test_a_file_that_does_not_parse_is_left_alone(sandbox):
    sandbox.configure("strictness = \n")
    with pytest.raises(CompassError, match=r"config\.toml: not valid TOML"):
        save(sandbox, "enabled", False)
    assert user_text(sandbox) == "strictness = \n"


def test_a_higher_layer_that_overrides_is_named(sandbox):
    sandbox.write({".claude/compass.toml": "strictness = 'block'"})
    saved = sandbox.compass("config", "set", "strictness", "warn", check=True)
    assert 'still "block" here: .claude/compass.toml overrides it' in saved.stderr
    assert save(sandbox, "strictness", "block").overridden_by is None


def test_the_files_own_spelling_and_line_endings_are_kept(sandbox):
    sandbox.configure("\ufeff[compass.Evaluator]\r\nMax-Output-Tokens = 5\r\n")
    save(sandbox, "evaluator.max_output_tokens", 6)
    save(sandbox, "evaluator.n", 2)
    assert user_text(sandbox) == "[compass.Evaluator]\r\nMax-Output-Tokens = 6\r\nn = 2\r\n"


def test_a_linked_file_stays_a_link(sandbox):
    sandbox.configure("")
    dotfile = (sandbox.storage / "config.toml").rename(sandbox.home / "dotfile.toml")
    (sandbox.storage / "config.toml").symlink_to(dotfile)
    save(sandbox, "enabled", False)
    assert dotfile.read_text() == "enabled = false\n"


def test_a_projects_file_is_not_followed_out_of_the_project(sandbox):
    elsewhere = sandbox.home / "other.toml"
    elsewhere.write_text("")
    (sandbox.project / ".claude").mkdir()
    (sandbox.project / ".claude/compass.toml").symlink_to(elsewhere)
    with pytest.raises(CompassError, match="links to"):
        save(sandbox, "enabled", False, "project")
    assert elsewhere.read_text() == ""


def test_undo_restores_the_file_exactly(sandbox):
    sandbox.configure(COMMENTED)
    changes = [save(sandbox, "evaluator.n", 9), save(sandbox, "history.retention_days", 1)]
    for change in reversed(changes):
        undo(change)
    assert user_text(sandbox) == COMMENTED

    undo(save(sandbox, "enabled", False, "project"))
    assert not (sandbox.project / ".claude/compass.toml").exists()


def test_undo_keeps_edits_made_since(sandbox):
    sandbox.configure(COMMENTED)
    change = save(sandbox, "evaluator.n", 9)
    sandbox.configure("enabled = false\n" + user_text(sandbox))
    undo(change)
    assert user_text(sandbox) == "enabled = false\n" + COMMENTED


def test_a_whole_guard_can_be_saved_and_removed(sandbox):
    guard = {"kind": "validate", "fields": {"a.b": {"required": True}}}
    sandbox.compass("config", "set", "guards.Tags", json.dumps(guard), check=True)
    assert in_force(sandbox).guards == {"Tags": guard}
    save(sandbox, "guards.Tags", None)
    assert in_force(sandbox).guards == {}


def test_saves_at_the_same_time_all_land(sandbox):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: save(sandbox, f"dashboard.keys.k{n}", "x"), range(16)))
    assert len(in_force(sandbox).dashboard.keys) == 16


EDITS = [
    ("enabled", False),
    ("strictness", None),
    ("cooldown.seconds", 1.5),
    ("cooldown.seconds", None),
    ("intervention.wait_seconds", 3),
    ("intervention.recheck_limit", None),
    ("evaluator.n", None),
    ("evaluator.model", 'a"\n[b]'),
    ("skip_patterns.reply_to_question.enabled", False),
    ("skip_globs", ["\\d"]),
    ("guards.a.level", "warn"),
    ("guards.b.level", "ask"),
    ("guards.a", None),
]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(EDITS), max_size=6))
def test_any_run_of_edits_changes_only_its_own_keys(sandbox, edits):
    sandbox.configure(COMMENTED)
    expected = dict(keys.leaves(tomllib.loads(COMMENTED)))
    for name, value in edits:
        save(sandbox, name, value)
        key = keys.split_key(name)
        expected = {k: v for k, v in expected.items() if k[: len(key)] != key}
        expected |= dict(keys.leaves(value, key))
    assert dict(keys.leaves(tomllib.loads(user_text(sandbox)))) == expected
    assert "# Mine" in user_text(sandbox)
