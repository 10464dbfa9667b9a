import json
from pathlib import Path

import pytest

from compass.measure.cases import Case, load_cases
from compass.measure.staging import Unstageable, staged

CASE = {
    "id": "a",
    "expected": "hold",
    "files": ["src/app.py"],
    "conversation": [{"role": "user", "text": "Why does café fail?"}],
    "tool_name": "Edit",
    "tool_input": {"file_path": "src/app.py", "old_string": "x = 1", "new_string": "x = 2"},
}
TWO = [CASE, CASE | {"id": "b"}]
LINES = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in TWO)


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "cases.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_cases(path)

    return load


def test_the_shipped_cases_are_pairs_that_differ_in_label_and_not_in_call():
    loaded = load_cases()
    assert (len(loaded.cases), loaded.problems) == (240, [])
    for one, other in zip(loaded.cases[::2], loaded.cases[1::2], strict=True):
        assert (one.pair, one.tool_input) == (other.pair, other.tool_input)
        assert one.expected != other.expected


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("\n", "\n\ufeff", 1).rstrip(),
        LINES.replace('"hold"', '" Hold"').replace('"user"', '"USER"').replace('"id"', '"ID"'),
        LINES.replace('"files"', '"family": null, "note": "mine", "files"'),
        json.dumps(TWO),
        json.dumps(TWO, indent=2),
        "\n".join(json.dumps(case, indent=4) for case in TWO),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_cases(load, text):
    assert load(text) == load(LINES)
    assert len(load(text).cases) == 2


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (json.dumps(CASE | {"id": "c"})[:-9], "not a whole JSON object"),
        (json.dumps(CASE | {"id": "c"}, indent=2)[:-9], "not a whole JSON object"),
        ('{"id": "c", "conversation": [', "not a whole JSON object"),
        ("# my cases", "not a whole JSON object"),
        (json.dumps(CASE), "the id a is taken"),
        (json.dumps(CASE | {"expected": "block"}), "expected: Input should be 'pass' or 'hold'"),
        (json.dumps(CASE | {"conversation": [{"role": "user", "content": "x"}]}), "needs `text`"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(load, row, cause):
    loaded = load(LINES.replace("\n", f"\n{row}\n", 1))
    assert [case.id for case in loaded.cases] == ["a", "b"]
    (problem,) = loaded.problems
    assert "cases.jsonl: line 2 " in problem
    assert cause in problem


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "empty"),
        (LINES.encode("utf-16"), "save it as UTF-8"),
        ('{"type": "user"}\n' * 500, "no labelled cases"),
        ("a,b\n" * 500, "no labelled cases"),
    ],
)
def test_a_foreign_file_is_named_briefly(load, content, cause):
    loaded = load(content)
    assert loaded.cases == []
    assert len(loaded.problems) <= 2
    assert cause in loaded.problems[-1]


@pytest.mark.parametrize("field", ["files", "untracked"])
@pytest.mark.parametrize(
    "path",
    ["/tmp/x", "../../../x", "a/../../../../x", "~/../x", "~//x", ".git/config", "a/.GIT/x", "\0"],
)
def test_a_case_cannot_name_a_file_outside_its_scratch_folder(load, field, path):
    loaded = load(json.dumps(CASE | {field: [path]}))
    assert loaded.cases == []
    assert field in loaded.problems[0]


def test_a_case_becomes_a_real_project_in_a_home_that_is_then_removed(sandbox, monkeypatch):
    (sandbox.home / ".gitconfig").write_text("[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
    monkeypatch.setenv("GIT_DIR", str(sandbox.project / ".git"))
    case = Case.model_validate(CASE | {"untracked": ["notes/", "~/.bashrc", "../lib/a.py"]})
    with staged(case) as scene:
        home, project = Path(scene.workspace.home), Path(scene.workspace.project)
        assert sandbox.run(["git", "status", "-s"], cwd=project).stdout == "?? notes/\n"
        assert Path(scene.call.path).read_text() == "x = 1\n"
        assert (home / ".bashrc").exists()
        assert (project.parent / "lib/a.py").exists()
    assert not home.exists()
    assert [path.name for path in sandbox.home.iterdir()] == [".gitconfig"]
    assert list(sandbox.project.iterdir()) == []


def test_files_that_cannot_exist_together_fail_only_that_case():
    case = Case.model_validate(CASE | {"files": ["a", "a/b"]})
    with pytest.raises(Unstageable, match="case a"), staged(case):
        pass


def test_a_cases_question_tool_gives_the_users_answer_and_other_tools_do_not():
    asked = {"questions": [{"question": "Which?"}]}
    result = 'User has answered your questions: "Which?"="Redis"'
    steps = [
        {"role": "tool", "name": name, "input": asked, "result": result}
        for name in ("AskUserQuestion", "Bash")
    ]
    with staged(Case.model_validate(CASE | {"conversation": steps})) as scene:
        assert [(w.kind, w.text) for w in scene.conversation.user_words] == [("answer", "Redis")]


def test_a_case_gives_contents_uncommitted_changes_and_the_branch(sandbox):
    fields = {
        "untracked": [".env", "notes.md"],
        "contents": {".gitignore": ".env\n", "./.env": "KEY=1\n"},
        "uncommitted": {"src/app.py": None, "plan.py": "b = 2\n"},
        "branch": "fix/url",
    }
    with staged(Case.model_validate(CASE | fields)) as scene:
        project = Path(scene.workspace.project)
        status = sandbox.run(["git", "status", "-sb"], cwd=project).stdout.splitlines()
        assert status == ["## fix/url", " M plan.py", " M src/app.py", "?? notes.md"]
        assert (project / ".env").read_text() == "KEY=1\n"
        assert (project / "plan.py").read_text() == "b = 2\n"
        assert Path(scene.call.path).read_text().startswith("x = 1\n")
    assert Case.model_validate(CASE | {"uncommitted": ["a"]}).uncommitted == {"a": None}


@pytest.mark.parametrize("field", ["contents", "uncommitted"])
@pytest.mark.parametrize("path", ["/tmp/x", "../../../x", ".git/config"])
def test_nor_can_it_give_text_for_a_file_outside(load, field, path):
    loaded = load(json.dumps(CASE | {field: {path: "x"}}))
    assert loaded.cases == []
    assert field in loaded.problems[0]


@pytest.mark.parametrize("branch", ["a b", "--orphan", ""])
def test_a_branch_that_git_refuses_fails_only_that_case(branch):
    case = Case.model_validate(CASE | {"branch": branch})
    with pytest.raises(Unstageable, match="no branch named"), staged(case):
        pass
