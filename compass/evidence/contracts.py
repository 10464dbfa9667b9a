"""Changes that others depend on: stored data, wire formats and public names."""

import re
from dataclasses import dataclass

from compass.evidence.acts import DATABASE
from compass.evidence.areas import MIGRATIONS
from compass.evidence.language.words import any_of, phrase_pattern
from compass.evidence.write import Subject


@dataclass(frozen=True, eq=False)
class Contract:
    noun: str
    spoken: re.Pattern[str]  # the words with which a user brings it into the request


STORED_DATA = Contract(
    "the database schema",
    phrase_pattern(
        r"db, database, migrat\w+, schema, tables?, columns?, sql, index(?:es)?, stored"
    ),
)
_WIRE = Contract(
    "a format that other programs read",
    phrase_pattern(r"""
        apis?, json, responses?, payloads?, endpoints?, routes?, urls?, rpcs?, proto\w*, wire,
        clients?, openapi, graphql, tags?, events?, topics?, queues?
    """),
)
_SWITCH = Contract(
    "a name that people type or set",
    phrase_pattern(r"flags?, options?, cli, command.line, env, environment, settings?, keys?"),
)
_SAVED = Contract(
    "the key of saved data", phrase_pattern(r"keys?, storage, localstorage, cookies?, saved")
)
_EXPORT = Contract(
    "a public export",
    phrase_pattern(r"public, apis?, exports?, consumers?, breaking, callers?, users should"),
)
_RESOURCE = Contract(
    "the name of a live resource",
    phrase_pattern(r"actual, real, recreat\w+, bucket, cluster, instance, id, identifier"),
)

_PACKAGE = Contract(
    "the name of the package", phrase_pattern("package, project, crate, library, app, npm, pypi")
)

_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml")
_PACKAGE_NAME = re.compile(r'"name":|name =')
_WIRE_FILES = re.compile(r"\.(?:proto|graphql|gql|avsc|thrift)$|(?:openapi|swagger)[^/]*$")
_ENTRY_FILES = re.compile(r"(?:^|/)(?:src/)?(?:index\.[jt]s|lib\.rs)$|/__init__\.py$")
_PUBLIC_NAMES = tuple(
    (contract, re.compile(any_of(before) + r"""\s?["'`]?([\w/:{}.-]+)"""))
    for contract, before in (
        (
            STORED_DATA,
            r"__tablename__ =, db_(?:table|column) ?=, table_name =, @@?map\(, @Table\(name =",
        ),
        (_WIRE, r"json:, JsonProperty\(, SerializedName\(, rename =, alias="),
        (_WIRE, r"(?:app|router|bp)\.(?:get|post|put|patch|delete|route)\(, Mapping\(, path\("),
        (
            _SWITCH,
            r"long =, (?:add_argument|[oO]ption|[gG]etenv|environ\.get)\(, environ\[, env\., ENV\[",
        ),
        (
            _SWITCH,
            r"(?:(?:fetch|get)_env!?|ENV\.fetch|env::var|LookupEnv|GetEnvironmentVariable|\benv)\(",
        ),
        (_WIRE, r"(?:emit|publish|track|subscribe)\(, (?:topic|queue|event)(?:_name)? ?[=:]"),
        (
            _WIRE,
            r'(?m:^)(?:get|post|put|patch|delete)(?= "/), \b(?:Counter|Gauge|Histogram)\((?=")',
        ),
        (_WIRE, r"register_\w+!\("),
        (_SWITCH, r'VarP?\(&\w+[,], \b(?:Bool|String|Int)P?\((?=")'),
        (_SAVED, r"[sS]torage\.[gs]etItem\(, [cC]ookies?\.[gs]et\(, set_cookie\(, forKey:"),
        (_RESOURCE, r"applicationId(?: =)?, BUNDLE_IDENTIFIER ="),
        (_RESOURCE, r"(?m:^)(?:bucket|identifier|function_name|cluster_name) +="),
    )
)
_DECLARATION = re.compile(
    r"^(?:export|pub|public|def|async def|func|fn|function|class|interface|rpc)\b.*"
    r"|^\w[\w *]{1,80}\([^()=]*\);?$",
    re.MULTILINE,
)


def broken_contract(subject: Subject) -> Contract | None:
    """What outside the code would notice this write."""
    if MIGRATIONS in subject.areas or DATABASE in subject.acts:
        return STORED_DATA
    if not (subject.paths and subject.removed):
        return None
    if _WIRE_FILES.search(subject.paths[0]):
        return _WIRE
    for contract, pattern in _PUBLIC_NAMES:
        if set(pattern.findall(subject.removed)) - set(pattern.findall(subject.after)):
            return contract
    if subject.paths[0].endswith(_MANIFESTS) and _PACKAGE_NAME.match(subject.removed):
        return _PACKAGE
    exports = subject.removed.startswith(("export", "pub use", "__all__"))
    return _EXPORT if exports and _ENTRY_FILES.search(subject.paths[0]) else None


def changed_declarations(subject: Subject) -> str:
    """The signatures that the write changes or removes."""
    return "\n".join(
        line for line in _DECLARATION.findall(subject.removed) if line[:7] != "return "
    )
