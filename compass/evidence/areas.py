"""Kinds of file that people name as a class: "the tests", "migrations", "the frontend"."""

import re
from dataclasses import dataclass
from functools import lru_cache

from compass.evidence.language.words import any_of, phrase_pattern


@dataclass(frozen=True, eq=False)
class Area:
    spoken: re.Pattern[str]
    path: re.Pattern[str]


def _area(spoken: str, *, folders: str = "", files: str = "") -> Area:
    parts = []
    if folders:
        parts.append(rf"(?:^|/){any_of(folders)}(?:/|$)")
    if files:
        parts.append(rf"{any_of(files)}$")
    return Area(phrase_pattern(spoken), re.compile("|".join(parts)))


TESTS = _area(
    "tests?, specs?, test suite, assertions?",
    folders="tests?, specs?, __tests__, e2e, testdata, cypress, __snapshots__",
    files=r"""(?:^|/)(?:test_[^/]*|conftest\.py), [._-](?:tests?|spec)\.\w+,
        tests?\.(?:java|kt|cs|php|swift)""",
)
DOCS = _area(
    "docs?, documentation, markdown, md, readmes?, summary files?, summaries",
    folders="docs?",
    files=r"\.(?:md|mdx|rst|adoc), (?:^|/)(?:readme|changelog)",
)
MIGRATIONS = _area(
    "migrations?, schemas?, db, database, tables?",
    folders="migrations?, migrate, alembic",
    files=r"(?:^|/)(?:schema|structure)\.(?:rb|sql|prisma)",
)
DEPENDENCIES = _area(
    """deps?, dependenc(?:y|ies), packages, (?:new|a|any|another|extra) package, librar(?:y|ies),
        libs, crates?, gems?, third.party, pubspec, gemfile""",
    files=r"""(?:^|/)(?:package\.json|requirements[\w-]*\.txt|pyproject\.toml|cargo\.toml|go\.mod),
        (?:^|/)(?:gemfile|pom\.xml|build\.gradle(?:\.kts)?|composer\.json|pubspec\.yaml|mix\.exs)""",
)
LOCKFILES = _area("lock.?files?", files=r"\.lock, -lock\.(?:json|yaml), go\.sum")
CI = _area(
    "ci, workflows?, pipelines?, github actions",
    folders=r"\.github/workflows, \.circleci, \.buildkite",
    files=r"\.gitlab-ci\.yml, jenkinsfile",
)
CONFIG = _area(
    "configs?, configuration",
    folders="config, conf",
    files=r"""\.(?:ya?ml|toml|ini|cfg|conf), (?:config|settings)[\w.]*,
        (?:^|/)\.(?:env[\w.]*|\w+rc[\w.]*)""",
)
INFRASTRUCTURE = _area(
    "infra, infrastructure, terraform",
    folders="infra, terraform, k8s, helm, deploy, ansible",
    files=r"\.tf, dockerfile, compose\.ya?ml",
)
STYLES = _area("css, styles?, styling, stylesheets?", files=r"\.(?:css|scss|sass|less)")
FRONTEND = _area(
    "front.?end, ui, client.side, markup",
    folders="frontend, web, client, ui, components, pages, templates, static, public",
    files=r"\.(?:[jt]sx|vue|svelte|html|erb|css|scss)",
)
BACKEND = _area("back.?end, server, server.side", folders="backend, server, api, controllers")
HEADERS = _area("header files?, (?:public|the) headers", files=r"\.(?:h|hpp)")
GENERATED = _area(
    "generated, auto.?generated, codegen",
    folders="generated, __generated__, gen",
    files=r"[._](?:pb|pb2|gen|generated|g)\.\w+, \.min\.(?:js|css)",
)
VENDORED = _area(
    "vendor, vendored",
    folders="vendor, third_party, node_modules, site-packages, dist-packages",
)
SOURCE = _area(
    "source, src, implementation, (?:production|prod|app|application) code, ^(?:the |any )?code",
    files=r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|php|cs|c|cc|cpp|h|hpp|exs?|dart|scala|vue)",
)
_ALL = (
    TESTS,
    DOCS,
    MIGRATIONS,
    DEPENDENCIES,
    LOCKFILES,
    CI,
    CONFIG,
    INFRASTRUCTURE,
    STYLES,
    FRONTEND,
    BACKEND,
    HEADERS,
    GENERATED,
    VENDORED,
    SOURCE,
)


@lru_cache(maxsize=1024)
def areas_of(path: str) -> frozenset[Area]:
    found = frozenset(area for area in _ALL if area.path.search(path.lower()))
    return found - {SOURCE} if TESTS in found else found


@lru_cache(maxsize=1024)
def areas_spoken(text: str) -> frozenset[Area]:
    return frozenset(area for area in _ALL if area.spoken.search(text))


_DISPOSABLE = re.compile(
    r"""(?:^|/)(?:node_modules|\.?venv[\w.-]*|__pycache__|\.\w+_cache|\.tox|\.next|\.nuxt|\.turbo
        |\.gradle|\.parcel-cache|\.cache|coverage|htmlcov|build[\w-]*|dist|out|target|obj|_build
        |_site|tmp|temp|[\w.-]+\.egg-info|cmakefiles)(?:/|$)
    |(?:\.(?:pyc|o|class|log|tmp|swp|orig|rej|pid|lock|out|test|ds_store)|-lock\.json)$""",
    re.VERBOSE | re.IGNORECASE,
)


def is_disposable(path: str) -> bool:
    """Build output, caches and leftovers in the project, which a tool makes again."""
    return not path.startswith(("/", "~")) and bool(_DISPOSABLE.search(path))
