import os

import pytest

from compass.base.globs import Globs, find, fixed_part, name_matches, reaches, walk


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("*.md", "a.md .b.md", "docs/a.md a.mdx"),
        ("**/*.lock", "a.lock x/y/a.lock .x/a.lock", "a.lock/b"),
        ("./docs/**", "docs/a docs/a/b docs/", "docs x/docs/a"),
        ("docs/", "docs/a docs/a/b", "docs docs2/a"),
        ("**/dist/**", "dist/a web/dist/a/b dist/", "dist distant/a"),
        ("src/**/test_?.py", "src/test_a.py src/x/y/test_b.py", "src/test_ab.py"),
        ("{src,lib/core}/*.{ts,js}", "src/a.ts lib/core/b.js", "lib/a.ts src/a.py"),
        ("v[0-9]/[!_]*", "v1/a", "v1/_a vx/a"),
        ("[^a][[:digit:]]", "b1", "a1 bb"),
        (r"app/\[id\]/*", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("app/[id]/*", "app/[id]/page.tsx app/i/page.tsx", "app/x/page.tsx"),
        ("/etc/*.conf", "/etc/a.conf", "etc/a.conf"),
        ("build", "build build/", "build/a"),
        ("mcp:*", "mcp:db", "git:push"),
    ],
)
def test_what_a_glob_matches(pattern, matching, others):
    names = [*matching.split(), *others.split()]
    assert list(filter(Globs([pattern]).match, names)) == matching.split()


def test_a_bare_name_may_match_at_any_depth():
    globs = Globs(["*.md", "docs/*.txt"], any_depth=True)
    assert globs.match("a/b/c.md")
    assert not globs.match("a/docs/c.txt")


def test_letter_case_counts_unless_waived():
    assert not Globs(["Docs/*.md"]).match("docs/A.MD")
    assert Globs(["Docs/*.md"]).match("docs/A.MD", any_case=True)
    assert name_matches("mcp__db__*", "MCP__DB__query", any_case=True)


@pytest.mark.parametrize("pattern", ["a\0b", "{a,b}" * 30, "{1..99999999}", "a" * 5000])
def test_an_unusable_glob_is_refused(pattern):
    with pytest.raises(ValueError, match=r"null|not a usable glob"):
        Globs([pattern])


def test_a_glob_made_to_backtrack_is_answered():
    assert not Globs(["*a" * 40 + "b", "**/a/" * 40 + "b"]).match("a" * 200 + "/a" * 200)


def test_a_commands_glob_reaches_into_folders_but_not_hidden_ones():
    assert reaches("/p/*", "/p/src/a.py")
    assert not reaches("/p/*", "/p/.git/config")
    assert reaches("/p/.*", "/p/.git/config")
    assert reaches("/p/**/*", "/p/.git/config")


def test_the_fixed_part():
    assert [*map(fixed_part, ["/p/a*/b?", "/p/a", "/*", "*.py"])] == ["/p", "/p/a", "/", ""]


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "tree"
    for name in ("b/y.py", "b/.c/z.py", "a.py", "c.txt"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "b/loop").symlink_to(root)
    return str(root)


def below(root, paths):
    return " ".join(os.path.relpath(path, root) for path in paths)


@pytest.mark.parametrize("follow_links", [False, True])
def test_a_walk_is_in_name_order_and_ends_despite_a_loop(tree, follow_links):
    found = below(tree, walk(tree, follow_links=follow_links))
    assert found == "a.py b b/.c b/.c/z.py b/loop b/y.py c.txt"


def test_a_walk_leaves_out_folders_and_passes_over_those_it_cannot_list(tree):
    assert below(tree, walk(tree, lambda folder: folder.name != "b")) == "a.py b c.txt"
    assert not list(walk(f"{tree}/gone"))


def test_finding_what_exists(tree):
    assert below(tree, find(f"{tree}/**/*.py")) == "a.py b/.c/z.py b/y.py"
    assert below(tree, find(f"{tree}/*/*.py")) == "b/y.py"
    assert below(tree, [*find(f"{tree}/c.txt"), *find(f"{tree}/gone")]) == "c.txt"
