"""Which files are scratch, which are disposable, and which are the project's in a worktree."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from compass.base.git import Git, is_linked_worktree, literal, repository_of
from compass.base.globs import fixed_part, is_pattern
from compass.effects.paths import covers, enters, folder_and_parents
from compass.model.effect import Target
from compass.model.workspace import Workspace, is_within

# Only tools give these names.
_CACHE = re.compile(
    r"""node_modules|__pycache__|\.(?:pytest|mypy|ruff|parcel|sass)[_-]cache|\.tox|\.nox|\.venv
    |\.next|\.nuxt|\.turbo|\.svelte-kit|\.gradle|\.hypothesis|\.eslintcache|\.coverage|htmlcov
    |CMakeFiles|\.DS_Store|.+\.(?:egg-info|py[co]|tsbuildinfo)""",
    re.VERBOSE,
)
# People give these names too, so git must also ignore the file.
_BUILD_FOLDER = re.compile(r"build|dist|out|target|obj|_build|_site|coverage|venv|\.cache")
_OUTPUT_FOLDER = re.compile(
    rf"""{_BUILD_FOLDER.pattern}|bin|public|vendor|Pods|deps|DerivedData|\.terraform|cache|\.?tmp
    |temp|logs?|generated|test-results|(?:cmake-)?build[-_][\w-]+""",
    re.VERBOSE,
)
_LEFTOVER = re.compile(r".+\.(?:o|class|log|tmp|swp|orig|rej|pid)")
_OUTPUT_FILE = re.compile(
    rf"{_LEFTOVER.pattern}|.+\.(?:a|so|dylib|lock|map|out|test)|.+-lock\.json"
)
_MARKS_OF_A_TOOL = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt")
_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "mix.exs"),
    *("build.gradle", "build.gradle.kts", "CMakeLists.txt", "Makefile"),
)
_SOURCE_FOLDERS = frozenset(["src", "lib", "app", "internal", "pkg", "test", "tests", "docs"])
_MAX_PATHS = 200


def is_scratch(path: str, workspace: Workspace) -> bool:
    """A temp file, or one of the plans and notes that an agent keeps for itself."""
    own = (folder for places in workspace.agents for folder in (*places.plans, *places.notes))
    if any(covers(folder, path) for folder in own):
        return True
    temp = [folder for folder in workspace.temp_folders if is_within(path, folder)]
    if not temp:
        return False
    return not any(covers(path, root) or enters(path, root) for root in _kept(temp, workspace))


def _kept(temp: Sequence[str], workspace: Workspace) -> Iterator[str]:
    """The folders that are no scratch even where they lie in these temp folders."""
    yield workspace.project
    for root in (workspace.home, *(places.folder for places in workspace.agents)):
        # A temp folder inside the home folder, such as ~/tmp, is still a temp folder.
        if not any(folder != root and is_within(folder, root) for folder in temp):
            yield root


def is_scratch_target(target: Target, workspace: Workspace) -> bool:
    if not target.is_path:
        return bool(target.folder) and is_scratch(f"{target.folder}/.git", workspace)
    if not target.exact and target.name in workspace.temp_folders:
        return target.name != workspace.project  # some file in it, not the whole of it
    return is_scratch(target.name, workspace)


def is_plan(path: str, workspace: Workspace) -> bool:
    return any(covers(folder, path) for places in workspace.agents for folder in places.plans)


def disposable_among(paths: Sequence[str], workspace: Workspace) -> tuple[str, ...]:
    """Those that are, or lie in, a cache or output that a tool makes again.

    Git is asked only about paths that are named like one.
    """
    distinct = list(dict.fromkeys(paths))[:_MAX_PATHS]
    if not workspace.on_disk:
        return tuple(path for path in distinct if _is_named_as_output(path, workspace))
    found: set[str] = set()
    for repository, steps_of in _named_like_output(distinct, workspace).items():
        if git := repository and workspace.git(repository):
            found |= _disposable_in(git, steps_of)
        else:
            found |= {path for path, steps in steps_of.items() if any(map(_needs_no_git, steps))}
    return tuple(path for path in distinct if path in found)


def _named_like_output(
    paths: Sequence[str], workspace: Workspace
) -> dict[str | None, dict[str, list[str]]]:
    """The steps that are so named, by repository and then by path."""
    suspects: dict[str | None, dict[str, list[str]]] = {}
    for path in paths:
        steps = [s for s in _steps(path, workspace) if is_cache(s) or is_named_like_output(s)]
        if steps:
            suspects.setdefault(repository_of(os.path.dirname(path)), {})[path] = steps
    return suspects


def ignored_among(paths: Iterable[str], workspace: Workspace) -> set[str] | None:
    """Those that git ignores and doesn't track, whether or not they exist. None if unknown."""
    by_repository: dict[str | None, list[str]] = {}
    for path in paths:
        by_repository.setdefault(repository_of(os.path.dirname(path)), []).append(path)
    found: set[str] = set()
    for repository, inside in by_repository.items():
        git = workspace.git(repository) if repository else None
        ignored = git.ignored(inside) if git else None
        if git is None or ignored is None:
            return None
        found |= _untracked_among(sorted(ignored), git)
    return found


def is_cache(path: str) -> bool:
    """By a name that only a tool gives, or by the file that a tool leaves in its own folder."""
    if _CACHE.fullmatch(os.path.basename(path)) or ("/.git/" in path and path.endswith(".lock")):
        return True
    is_marked = any(os.path.exists(f"{path}/{mark}") for mark in _MARKS_OF_A_TOOL)
    # Some people build, or make an environment, in the folder that holds their work.
    return is_marked and not _has_manifest(path) and not os.path.lexists(f"{path}/.git")


def is_named_like_output(path: str) -> bool:
    name = os.path.basename(path)
    return bool(_OUTPUT_FOLDER.fullmatch(name) or _OUTPUT_FILE.fullmatch(name))


def is_built(path: str) -> bool:
    """Where there is no git to ask: a leftover, or a build's usual folder beside its manifest."""
    folder, name = os.path.split(path)
    return bool(
        _LEFTOVER.fullmatch(name) or (_BUILD_FOLDER.fullmatch(name) and _has_manifest(folder))
    )


def in_main_tree(path: str, workspace: Workspace) -> str:
    """A file of a worktree inside the project, as the project's own. Any other path as it is."""
    if not is_within(path, workspace.project):
        return path
    for step in reversed(list(_steps(path, workspace))):
        if _is_worktree(step, workspace):
            return workspace.project + path[len(step) :]
    return path


def _is_worktree(folder: str, workspace: Workspace) -> bool:
    for pattern in (pattern for places in workspace.agents for pattern in places.worktrees):
        if covers(pattern, folder) and not covers(pattern, os.path.dirname(folder)):
            return True
    return workspace.on_disk and os.path.isfile(f"{folder}/.git") and is_linked_worktree(folder)


def _steps(path: str, workspace: Workspace) -> Iterator[str]:
    """Each folder on the way to the path, and the path. The project's own name says nothing."""
    roots = (workspace.project, workspace.home, "")
    step = next(root for root in roots if is_within(path, root)).rstrip("/")
    for name in filter(None, path[len(step) :].split("/")):
        step = f"{step}/{name}"
        yield step


def _is_named_as_output(path: str, workspace: Workspace) -> bool:
    """In a replay names are all there is. `src/target` is then code, and `web/dist` output."""
    names = [os.path.basename(step) for step in _steps(path, workspace)]
    if any(map(_CACHE.fullmatch, names)) or any(map(_LEFTOVER.fullmatch, names[-1:])):
        return True
    first = next((n for n in names if n in _SOURCE_FOLDERS or _BUILD_FOLDER.fullmatch(n)), "src")
    return first not in _SOURCE_FOLDERS


def _probe(path: str) -> str:
    """Asking about a file in a folder finds both `dist/` and `dist/*`, before the folder exists."""
    is_folder = _OUTPUT_FOLDER.fullmatch(os.path.basename(path)) and not os.path.islink(path)
    return f"{path}/any-file" if is_folder else path


def _needs_no_git(path: str) -> bool:
    return is_cache(path) or is_built(path)


def _disposable_in(git: Git, steps_of: Mapping[str, Sequence[str]]) -> set[str]:
    found: set[str] = set()
    asking: dict[str, list[str]] = {}
    for path in _untracked_among(list(steps_of), git):
        if any(map(is_cache, steps_of[path])):
            found.add(path)
            continue
        for step in steps_of[path]:
            if step > git.top:
                asking.setdefault(_probe(step), []).append(path)
    return found.union(*(asking[probe] for probe in git.ignored(asking) or ()))


def _untracked_among(paths: Sequence[str], git: Git) -> set[str]:
    """Those that hold no tracked file. None does where git gives no answer."""
    found: set[str] = set()
    roots: dict[str, str] = {}
    for path in paths:
        if not is_pattern(path[len(git.top) :]) or os.path.lexists(path):
            roots[path] = path
        elif _CACHE.fullmatch(os.path.basename(path)):
            found.add(path)
        elif len(root := fixed_part(path)) > len(git.top):
            roots[path] = root
    tracked = git.tracked(literal(roots.values())) if roots else []
    if tracked is None:
        return found
    holders = _with_their_folders({file.path for file in tracked})
    return found | {path for path, root in roots.items() if root not in holders}


def _with_their_folders(files: set[str]) -> set[str]:
    return files.union(*map(folder_and_parents, set(map(os.path.dirname, files))))


def _has_manifest(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{name}") for name in _MANIFESTS)
