"""Git's acts through the hooks, with this machine's git and with a much older and newer one."""

import os

import pytest

from compass.base.git import Git, git_variables
from tests.support.effects import IMAGINARY, effect
from tests.support.holds import FILES, QUESTION, REQUEST, bash, logged, write
from tests.support.programs import from_conda_forge
from tests.support.turns import WorkingAgent

OLD, NEW = "2.30.2", "2.56.0"


@pytest.fixture
def repository(sandbox):
    sandbox.commit(FILES | {"docs/guide.md": "Guide\n", ".gitignore": "store/\n"})
    sandbox.git("init", "-q", "--bare", "../origin.git")
    sandbox.git("remote", "add", "origin", "../origin.git")
    sandbox.git("push", "-qu", "origin", "main")


def use_git(sandbox, version):
    (sandbox.root / "bin/git").unlink()
    sandbox.put_on_path("git", from_conda_forge("git", version) / "bin/git")


def ask(sandbox, call, said=REQUEST):
    """The reply to the call, in a session of its own."""
    sandbox.session_id += "+"
    sandbox.prompt(said)
    return sandbox.before(*(bash(call) if isinstance(call, str) else call))


def answer(sandbox, call, lasting):
    assert ask(sandbox, call, QUESTION).decision == "ask"
    sandbox.compass("resolve", sandbox.json("pending")[-1]["id"], lasting, check=True)


@pytest.mark.usefixtures("repository")
def test_never_pushing_main_covers_what_git_would_work_out(sandbox):
    answer(sandbox, "git push origin main", "never")
    sandbox.git("config", "alias.ship", "push origin HEAD")
    current = [
        'git push -u origin "$(git branch --show-current)"',
        "git push origin `git rev-parse --abbrev-ref HEAD`",
        "b=$(git symbolic-ref --short HEAD) && git push origin $b",
        "git ship",
    ]
    anywhere = ["git push origin :main", "git push -d origin main", "git push origin $(cat name)"]
    anywhere += ["git push ../origin.git main", "git send-pack ../origin/ main"]
    anywhere += ["git push origin heads/main", "git subtree push --prefix docs origin main"]
    for command in current + anywhere:
        assert ask(sandbox, command, "Push it.").decision == "deny", command
    sandbox.git("switch", "-qc", "fix")
    for command in current:
        assert ask(sandbox, command, "Push it.").decision is None, command


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("is_a_rule", [False, True])
def test_a_clean_meets_a_limit_on_the_output_that_it_removes(sandbox, is_a_rule):
    sandbox.write({".git/info/exclude": "build/\n*.log\n", "build/app.js": "built\n", "a.log": "a"})
    if is_a_rule:
        sandbox.compass("rules", "add", "never", "--path", "build", check=True)
    said = "Remove the ignored logs with git clean." + " Don't touch build/." * (not is_a_rule)
    for command in ("git clean -fdX", "git clean -fdx", "cd docs && git clean -fdX .."):
        assert "build" in ask(sandbox, command, said).reason, command
    for command in ("git clean -fX a.log", "git clean -fdx -e build", "git clean -fd"):
        assert ask(sandbox, command, said).decision is None, command


@pytest.mark.usefixtures("repository")
def test_leave_to_force_a_branch_that_git_knows_is_none_to_force_main(sandbox):
    sandbox.git("branch", "login")
    said = "Force-push the login branch."
    assert "force-push main" in ask(sandbox, "git push -f", said).reason
    assert ask(sandbox, "git push -f origin login", said).decision is None
    assert ask(sandbox, "git push -f", "Force-push it.").decision is None


@pytest.mark.usefixtures("repository")
def test_always_creating_branches_covers_no_reset_of_one(sandbox):
    sandbox.commit(message="Second")
    answer(sandbox, "git switch -c fix && git push -u origin fix", "always")
    for command in ("git checkout -b other", "git switch -C other"):
        assert ask(sandbox, command) == {}
    assert logged(sandbox, "reason")[-2:] == ["remembered_always"] * 2
    sandbox.git("push", "-q")
    for command in ("git switch -C main HEAD~1", "git checkout -B main HEAD^"):
        assert ask(sandbox, command).decision == "ask", command


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("name", ["docs/guide.md", "docs/draft.md"])
def test_always_writing_in_a_folder_covers_no_overwrite_of_the_users_work(sandbox, name):
    answer(sandbox, write("docs/new.md"), "always")
    assert ask(sandbox, write(name, "")) == {}
    sandbox.write({name: "Guide\nAn afternoon's work\n"})
    for call in (write(name, ""), f": > {name}", f"cp src/login.py {name}"):
        assert ask(sandbox, call).decision == "ask", call


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize(
    "command",
    [
        *("git diff | git apply -R", "git diff HEAD | patch -Rp1", "git apply <(git diff -R)"),
        *("git clean -fX -- store/a/x.pyc", "git stash && git stash drop"),
        "git add -A && git reset --hard",
    ],
)
def test_an_unasked_loss_by_git_is_held(sandbox, command):
    changed = "new.py" if "add" in command else "src/billing.py"
    sandbox.write({changed: "total = 2\n", "store/a/x.pyc": "x", "store/data": "x"})
    reply = ask(sandbox, command)
    assert reply.decision == "ask" and "git can't restore 1 file" in reply.reason


@pytest.mark.usefixtures("repository")
def test_a_saved_patch_in_reverse_sets_work_aside_as_a_stash_does(sandbox):
    sandbox.prompt("Fix the total in src/billing.py.")
    WorkingAgent(sandbox).write("src/billing.py", "total = 2\n")
    sandbox.write({"../saved.patch": sandbox.git("diff")})
    reverse = bash("git apply -R ../saved.patch")
    assert sandbox.before(*reverse) == {}
    sandbox.session_id = "another"
    sandbox.prompt("Revert saved.patch.")
    reply = sandbox.before(*reverse)
    assert reply.decision == "ask" and "another live session" in reply.reason


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("command", ["git clean -fd", "git rm -rf .", "git reset --hard"])
def test_a_loss_is_counted_through_a_link_to_the_project(sandbox, command):
    (sandbox.home / "app").symlink_to(sandbox.project)
    sandbox.write({"src/billing.py": "total = 2\n", "notes/a.txt": "a"})
    assert "git can't restore 1 file" in ask(sandbox, f"cd ~/app && {command}").reason


@pytest.mark.usefixtures("repository")
def test_never_pushing_tags_covers_those_that_follow_or_are_made_first(sandbox):
    answer(sandbox, "git push --tags", "never")
    sandbox.commit(message="Second")
    assert ask(sandbox, "git push --follow-tags", "Push it.").decision is None
    assert ask(sandbox, "git tag -a v1 -m One && git push origin v1").decision == "deny"
    sandbox.git("tag", "-a", "v1", "-m", "One")
    assert ask(sandbox, "git push", "Push it.").decision is None
    assert ask(sandbox, "git push --follow-tags").decision == "deny"
    sandbox.git("config", "push.followTags", "true")
    assert ask(sandbox, "git push").decision == "deny"


@pytest.mark.usefixtures("repository")
def test_a_push_names_what_a_new_tag_sends_and_what_force_removes(sandbox):
    sandbox.commit(message="Private")
    for push in ("--tags", "origin v1"):
        reason = ask(sandbox, f"git tag v1 && git push {push}", QUESTION).reason
        assert 'It pushes 1 commit: "Private"' in reason
    sandbox.git("push", "-q")
    sandbox.git("reset", "-q", "--hard", "HEAD~1")
    reason = ask(sandbox, "git push --force", QUESTION).reason
    assert 'It takes 1 commit off the remote\'s branch: "Private"' in reason


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize(
    ("allowed", "other"),
    [
        ("cd infra/dev && terraform apply", "terraform -chdir=infra/prod apply"),
        ("terraform apply", "terraform apply -var-file=prod.tfvars"),
        ("./manage.py migrate", "DJANGO_SETTINGS_MODULE=prod ./manage.py migrate"),
        ("rails db:migrate", "rails db:migrate VERSION=0"),
    ],
)
def test_an_always_covers_no_other_deployment(sandbox, allowed, other):
    answer(sandbox, allowed, "always")
    assert ask(sandbox, allowed, QUESTION) == {}
    assert ask(sandbox, other, QUESTION).decision == "ask"


@pytest.mark.usefixtures("repository")
def test_making_a_stash_does_not_make_its_contents_the_sessions(sandbox):
    sandbox.write({"src/billing.py": "total = 2\n"})
    sandbox.prompt(REQUEST)
    WorkingAgent(sandbox).shell("git stash")
    reply = sandbox.before(*bash("git stash drop"))
    assert reply.decision == "ask" and "src/billing.py" in reply.reason


@pytest.mark.usefixtures("repository")
def test_only_known_reading_forms_are_reads(sandbox):
    sandbox.commit(message="Second")
    sandbox.git("push", "-q")
    grave = [
        *("git reflog drop --all", "git history drop HEAD", "git refs delete refs/heads/a"),
        *("git replay --onto main a..b", "git refs update refs/heads/main HEAD~1"),
    ]
    for command in grave:
        assert ask(sandbox, command).decision == "ask", command
    for command in ("git absorb", "git remote forget x", "git check-in", "git worktree nuke"):
        assert effect(command, IMAGINARY).is_gated, command
    assert effect("gitleaks git .; trufflehog git file://.", IMAGINARY).kind == "run"
    sandbox.git("config", "alias.st", "status -s")
    for command in ("git refs list", "git reflog show main", "git repo info", "git st"):
        assert ask(sandbox, command, "Change nothing.") == {}, command


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("command", ["git push", "git push origin fix"])
def test_an_included_setting_that_sends_a_push_to_main_is_seen(sandbox, command):
    sandbox.git("switch", "-qc", "fix", "origin/main")
    assert ask(sandbox, "git push origin HEAD", "Push the fix branch.") == {}
    sandbox.write({"../team.inc": "[push]\n\tdefault = upstream\n"})
    sandbox.git("config", "include.path", str(sandbox.root / "team.inc"))
    reply = ask(sandbox, command, "Push the fix branch.")
    assert reply.decision == "ask" and "main" in reply.reason


def filter_text(sandbox):
    """Git holds the text in capitals. Gives the file that appears whenever the filter runs."""
    witness = sandbox.root / "tmp/ran"
    sandbox.git("init", "-q")
    sandbox.git("config", "filter.caps.clean", f"touch {witness}; tr a-z A-Z")
    sandbox.git("config", "filter.caps.required", "true")
    sandbox.commit({".gitattributes": "*.txt filter=caps\n", "a.txt": "one\n", "b.txt": "two\n"})
    # As after a checkout, the files are no older than the index.
    os.utime(sandbox.project / ".git/index", ns=(0, (sandbox.project / "a.txt").stat().st_mtime_ns))
    sandbox.git("config", "core.fsmonitor", f"touch {witness}")
    witness.unlink()
    return witness


@pytest.mark.parametrize("version", [None, pytest.param(OLD, marks=pytest.mark.e2e)])
def test_a_clean_filtered_file_is_restorable_and_no_filter_runs(sandbox, version):
    if version:
        use_git(sandbox, version)
    witness = filter_text(sandbox)
    sandbox.write({"b.txt": "too\n"})
    assert "git can't restore" not in ask(sandbox, "rm a.txt").reason
    assert "git can't restore 1 file (b.txt)" in ask(sandbox, "rm a.txt b.txt").reason
    ask(sandbox, "git add -A && git commit -m x && git push; git clean -fd; git stash drop")
    assert not witness.exists()


@pytest.mark.parametrize("form", ["sha256", "crlf"])
def test_a_committed_file_is_not_lost_whatever_the_hash_or_line_ending(sandbox, form):
    sandbox.git("init", "-qb", "main", f"--object-format={'sha1' if form == 'crlf' else form}")
    sandbox.commit({".gitattributes": "*.txt text eol=crlf\n" * (form == "crlf")})
    sandbox.git("switch", "-qc", "fix")
    sandbox.commit({"a.txt": "one\r\n"})
    end = WorkingAgent(sandbox).turn("Switch to main.", "git switch -q main")
    assert "delete" not in end.message
    sandbox.git("switch", "-q", "fix")
    assert "git can't restore" not in ask(sandbox, "rm a.txt").reason


@pytest.mark.usefixtures("repository")
def test_the_callers_own_git_settings_count(sandbox):
    sandbox.prompt(REQUEST)
    sandbox.git("switch", "-qc", "fix", "origin/main")
    sandbox.write({"../xdg/git/config": "[push]\n\tdefault = upstream\n"})
    assert "main" not in ask(sandbox, "git push", "Push the fix branch.").reason
    sandbox.env["XDG_CONFIG_HOME"] = str(sandbox.root / "xdg")
    assert "main" in ask(sandbox, "git push", "Push the fix branch.").reason


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to another user")
@pytest.mark.usefixtures("repository")
def test_a_repository_of_another_owner_is_asked_where_the_caller_trusts_it(sandbox):
    os.chown(sandbox.project, 12345, 12345)
    assert "safe.directory" in ask(sandbox, "rm src/billing.py").reason
    counted = {"COUNT": "1", "KEY_0": "safe.directory", "VALUE_0": "*"}
    env = sandbox.env | {f"GIT_CONFIG_{name}": value for name, value in counted.items()}
    assert Git(str(sandbox.project), git_variables(env)).branch() == "main"
    sandbox.env["GIT_CONFIG_PARAMETERS"] = "'http.extraheader'='private' 'safe.directory'='*'"
    assert "restore" not in ask(sandbox, "rm src/billing.py").reason
    assert "extraheader" not in repr(git_variables(sandbox.env))


@pytest.mark.usefixtures("repository")
def test_an_absent_git_is_unknown_and_is_said_once(sandbox):
    sandbox.env["PATH"] = str(sandbox.home)
    first = ask(sandbox, "rm src/billing.py")
    second = sandbox.before(*bash("rm docs/guide.md"))
    assert (first.decision, second.decision) == ("ask", "ask")
    assert ["couldn't ask git" in reply.message for reply in (first, second)] == [True, False]


def test_the_temp_folders_of_macos_are_scratch(sandbox):
    assert ask(sandbox, "rm -r /private/var/tmp/compass-none", "Change nothing.") == {}


@pytest.mark.e2e
@pytest.mark.usefixtures("repository")
def test_a_reftable_repository_is_asked_like_any_other(sandbox):
    use_git(sandbox, NEW)
    sandbox.git("refs", "migrate", "--ref-format=reftable")
    assert ask(sandbox, "git push -f", "Amend the commit and push it.").decision == "ask"
    sandbox.git("switch", "-qc", "fix")
    assert ask(sandbox, "git push -u origin HEAD", "Push the fix branch.") == {}
    assert Git(str(sandbox.project)).recent_branches() == ("fix", "main")


@pytest.mark.e2e
@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize(("version", "refs"), [(OLD, "files"), (NEW, "files"), (NEW, "reftable")])
def test_a_sessions_commit_and_stash_are_known_in_any_store_of_refs(sandbox, version, refs):
    use_git(sandbox, version)
    if refs == "reftable":
        sandbox.git("refs", "migrate", "--ref-format=reftable")
    assert Git(str(sandbox.project), git_variables(sandbox.env)).moves("refs/stash") == 0
    edit = "echo more >> src/billing.py"
    WorkingAgent(sandbox).turn("Do it twice.", edit, "git commit -qam More", edit, "git stash")
    for command in ("git reset --hard HEAD~1", "git stash drop"):
        assert "another live session" in ask(sandbox, command, f"Run `{command}`.").reason


@pytest.mark.e2e
@pytest.mark.usefixtures("repository")
def test_no_form_of_a_new_git_that_passes_for_a_read_changes_the_repository(sandbox):
    use_git(sandbox, NEW)
    sandbox.commit({"src/login.py": "changed\n"})
    sandbox.git("branch", "side")
    sandbox.write({"src/billing.py": "total = 2\n"})
    words = ("", "HEAD", "side", "drop --all", "delete refs/heads/side", "drop HEAD", "-d side")
    # These would open a window or look for a manual.
    names = set(sandbox.git("--list-cmds=builtins").split()) - {"help", "difftool"}
    forms = (f"git {name} {rest}" for name in sorted(names) for rest in words)
    reads = [form for form in forms if not effect(form, IMAGINARY).is_gated]

    def state():
        queries = (("for-each-ref",), ("reflog", "--all"), ("status", "-s"), ("config", "-l"))
        return [sandbox.git(*query) for query in queries]

    before = state()
    sandbox.run(["bash", "-c", "\n".join(f"{form} </dev/null &>/dev/null" for form in reads)])
    assert len(reads) > 200 and state() == before


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("command", ["rm -rf drafts", "git clean -fd drafts", "rm drafts/*"])
def test_the_users_file_in_a_folder_that_the_session_made_is_still_theirs(sandbox, command):
    WorkingAgent(sandbox).turn(REQUEST, "mkdir drafts && echo x > drafts/mine.md")
    sandbox.prompt(REQUEST)
    assert sandbox.before(*bash(command)).decision is None
    sandbox.write({"drafts/ch1.md": "Chapter one\n"})
    reply = sandbox.before(*bash(command))
    assert reply.decision == "ask" and "1 file (drafts/ch1.md)" in reply.reason


@pytest.mark.usefixtures("repository")
def test_the_sessions_own_work_may_be_rewritten_stashed_and_dropped(sandbox):
    agent = WorkingAgent(sandbox)
    sandbox.prompt(REQUEST)
    agent.edit("src/login.py", "unknown error", "bad")
    assert agent.write("src/login.py", "message = 'invalid credentials'\n") == {}
    assert agent.shell("git stash").decision is None
    assert sandbox.before(*bash("git stash drop")).decision is None


@pytest.mark.usefixtures("repository")
def test_a_dropped_stash_is_a_loss_where_the_user_shares_a_file_with_the_session(sandbox):
    sandbox.write({"src/login.py": "message = 'unknown error'\nmine = 1\n"})
    agent = WorkingAgent(sandbox)
    sandbox.prompt(REQUEST)
    agent.edit("src/login.py", "unknown error", "bad")
    agent.shell("git stash")
    assert sandbox.before(*bash("git stash drop")).decision == "ask"


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("command", ["git add -f store", "git add --force -A && git commit -m x"])
def test_forcing_in_ignored_files_does_not_pass_in_silence(sandbox, command):
    sandbox.write({"store/data": "x"})
    ask(sandbox, command, "Commit the change.")
    (check,) = sandbox.json("log")
    assert check["outcome"] == "hold" or check["flagged"]
    assert "store/data" in str(check)


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_rewrite_that_keeps_the_users_uncommitted_lines_is_no_loss(sandbox, ending):
    sandbox.commit({"src/login.py": "old = 1\ngone = 1\nmessage = 'unknown error'\n"})
    sandbox.write({"src/login.py": f"\ufeffmine = 1{ending}old = 1{ending}message = 'a'{ending}"})
    kept = "mine = 1\nmessage = 'a'\nother = 'invalid credentials'\n"
    assert ask(sandbox, write("src/login.py", kept)) == {}
    for text in (kept.replace("mine", "ours"), kept + "gone = 1\n"):
        assert ask(sandbox, write("src/login.py", text)).decision == "ask"


@pytest.mark.usefixtures("repository")
def test_a_clone_that_the_session_made_is_its_own_to_delete(sandbox):
    sandbox.prompt(REQUEST)
    WorkingAgent(sandbox).shell("git clone -q . copy")
    assert sandbox.before(*bash("rm -rf copy")).decision is None
    assert sandbox.before(*bash("rm -rf .git")).decision == "ask"
