"""File writes in Python that is given on the command line or on standard input."""

import ast
import posixpath
import re
import shlex
import sys
import threading
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from compass.model.effect import Database, TargetAction
from compass.shell.changes import Report
from compass.shell.model import MAX_PYTHON_CHARS, UNKNOWN, VAGUE, OverLimit, split_arguments
from compass.shell.programs.compass import note_own_code
from compass.shell.programs.databases import change_database_file, harm_of_sql
from compass.shell.programs.network import request

_VALUES = ("-c", "-m", "-W", "-X")
_MAX_DEPTH = 20
_STRING_OR_COMMENT = re.compile(
    r"#[^\n]*+|"
    + "|".join(rf"{q * 3}(?>[^{q}\\]++|\\.|{q}(?!{q}{q}))*+(?:{q * 3})?" for q in "'\"")
    + "".join(rf"|{q}(?>[^{q}\\\n]++|\\.)*+{q}?" for q in "'\""),
    re.DOTALL,
)
_parsing = threading.Lock()  # warning filters and, in Python 3.11, `ast.parse` are not thread-safe

# What a function does to each of its leading arguments.
_FUNCTIONS: Mapping[str, tuple[TargetAction | None, ...]] = {
    **dict.fromkeys(["os.remove", "os.unlink", "os.rmdir", "os.removedirs"], ("delete",)),
    **dict.fromkeys(["shutil.rmtree"], ("delete",)),
    **dict.fromkeys(["os.rename", "os.renames", "os.replace", "shutil.move"], ("move", "write")),
    **dict.fromkeys(["os.mkdir", "os.makedirs", "os.chmod", "os.chown"], ("edit",)),
    **dict.fromkeys(["os.truncate", "numpy.save", "numpy.savez", "numpy.savetxt"], ("write",)),
    **dict.fromkeys(["cv2.imwrite", "shutil.make_archive"], ("write",)),
    **dict.fromkeys(["shutil.copy", "shutil.copy2", "shutil.copyfile"], (None, "write")),
    **dict.fromkeys(["shutil.copytree", "os.symlink", "os.link"], (None, "write")),
    **dict.fromkeys(["urllib.request.urlretrieve", "torch.save", "joblib.dump"], (None, "write")),
}
# What a method does to the path that it is called on.
_PATH_METHODS: Mapping[str, TargetAction] = {
    "write_text": "write",
    "write_bytes": "write",
    "touch": "edit",
    "mkdir": "edit",
    "chmod": "edit",
    "symlink_to": "write",
    "unlink": "delete",
    "rmdir": "delete",
}
_SAVING_METHOD = re.compile(r"(?:to|write)_(?:csv|json|parquet|excel|pickle|feather)|savefig")
_OPENER = re.compile(r"(?:(?:io|codecs|gzip|bz2|lzma|tarfile)\.)?open|zipfile\.ZipFile")
_SHELL_STARTER = re.compile(
    r"os\.(?:system|popen)|subprocess\.(?:run|call|check_\w+|Popen|getoutput)"
)
_SAME_PATH = frozenset(["str", "os.fspath", "os.path.abspath", "os.path.realpath", "glob.glob"])
_COMPASS_CONTROLS = re.compile(
    r"compass\.(?:(?:holds|undo|store|session)\.|config\.(?:edit|trust)\."
    r"|cli\.(?:main|app\.)|hooks\..*uninstall)"
)
_DATABASES = frozenset(["sqlite3.connect", "duckdb.connect"])
_DATABASE_SERVER = re.compile(r"(?:psycopg2?|asyncpg|pymysql|mysql\.connector|pyodbc)\.connect")
_HTTP_CALL = re.compile(r"(?:requests|httpx)\.(post|put|patch|delete)")


def python(report: Report) -> None:
    words = report.invocation.words[1:]
    arguments = split_arguments(words, _VALUES, stop_at_operand=True)
    code, parameters = arguments.value("-c"), arguments.texts
    report.runs = True
    if code is not None:
        report.text += words[words.index(arguments.operands[0]) :] if parameters else []
        report.text += arguments.values("-c")
    elif parameters[:1] in ([], ["-"]):
        report.text += arguments.operands[1:]
        code, parameters = report.invocation.stdin or "", parameters[1:]
    else:
        note_own_code(parameters[0], report)
        return
    _check_size(code)
    try:
        with _parsing, warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code.replace(UNKNOWN, "__unknown__").replace(VAGUE, ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # Python would refuse it too
    _Program(report, code, parameters).read(tree)


def _check_size(code: str) -> None:
    """A long string is quick to parse, but each field of an f-string is code."""
    size, at = 0, 0
    if len(code) <= MAX_PYTHON_CHARS:
        return
    for found in _STRING_OR_COMMENT.finditer(code):
        is_formatted = "f" in code[max(found.start() - 2, 0) : found.start()].lower()
        size += found.start() - at + 2 + is_formatted * 10 * found[0].count("{")
        at = found.end()
        if size > MAX_PYTHON_CHARS:
            break
    else:
        size += len(code) - at
    if size > MAX_PYTHON_CHARS:
        raise OverLimit(f"has more than {MAX_PYTHON_CHARS:,} characters of Python outside strings")


class _Program:
    def __init__(self, report: Report, code: str, parameters: list[str]) -> None:
        self._code = code
        self._report = report
        self._parameters = parameters
        self._imports: dict[str, str] = {}
        self._values: dict[str, list[str]] = {}
        self._database = ":memory:"
        self._server = ""

    def read(self, tree: ast.AST) -> None:
        waiting = [(tree, False)]
        while waiting:  # in the order of running, so that a name has the value last given to it
            node, has_arguments = waiting.pop()
            if isinstance(node, ast.Call) and has_arguments:
                self._call(node)
                continue
            self._note(node)
            if isinstance(node, ast.Call):
                waiting.append((node, True))
            waiting += [(child, False) for child in reversed(list(ast.iter_child_nodes(node)))]
        self._report.has_code = True
        packages = {name.partition(".")[0] for name in self._imports.values()}
        self._report.runs = "subprocess" in packages or not packages <= sys.stdlib_module_names

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Import(names):
                self._import(names, "")
            case ast.ImportFrom(module, names):
                self._import(names, f"{module}.")
            case (
                ast.Assign([ast.Name(name)], value)
                | ast.For(ast.Name(name), value)
                | ast.withitem(value, ast.Name(name))
            ):
                self._values[name] = self._texts(value)
            case ast.ListComp() | ast.GeneratorExp():
                for loop in node.generators:
                    if isinstance(loop.target, ast.Name):
                        self._values[loop.target.id] = self._texts(loop.iter)

    def _import(self, names: list[ast.alias], package: str) -> None:
        self._imports |= {alias.asname or alias.name: package + alias.name for alias in names}

    def _call(self, call: ast.Call) -> None:
        name = self._name(call.func)
        if _OPENER.fullmatch(name):
            if path := call.args[0] if call.args else _keyword(call, "file"):
                self._open(path, call.args[1:], call)
        elif _DATABASE_SERVER.fullmatch(name):
            self._server = name.partition(".")[0]
        elif _COMPASS_CONTROLS.match(name):
            self._report.named("opaque", "compass", "python")
        elif call.args and self._function(name, call):
            return
        elif isinstance(call.func, ast.Attribute) and name not in _FUNCTIONS:
            self._method(call.func.attr, call.func.value, call)

    def _function(self, name: str, call: ast.Call) -> bool:
        """One that acts on its first arguments. False if it is not known."""
        report, first = self._report, call.args[0]
        if name in _FUNCTIONS:
            for action, argument in zip(_FUNCTIONS[name], call.args, strict=False):
                if action:
                    report.files(self._texts(argument), action)
        elif _SHELL_STARTER.fullmatch(name):
            self._start_shell(first, _keyword(call, "cwd"))
        elif name == "os.chdir":
            place = report.invocation.place.inside(self._texts(first)[0])
            report.invocation = replace(report.invocation, place=place)
        elif verb := _HTTP_CALL.fullmatch(name):
            request(verb[1], self._texts(first)[0], self._code, report)
        elif name in _DATABASES:
            self._database = self._texts(first)[0]
        elif name == "fileinput.input" and _keyword(call, "inplace"):
            report.files(self._texts(first), "edit")
        else:
            return False
        return True

    def _start_shell(self, command: ast.expr, cwd: ast.expr | None) -> None:
        words = self._texts(command)
        is_argv = isinstance(command, ast.List | ast.Tuple) or len(words) > 1
        folder = self._report.invocation.place.path(self._texts(cwd)[0] if cwd else ".")
        lines = [shlex.join(words)] if is_argv else words
        self._report.scripts += [f"cd {shlex.quote(folder)}\n{line}" for line in lines]

    def _method(self, method: str, owner: ast.expr, call: ast.Call) -> None:
        report = self._report
        first = self._texts(call.args[0]) if call.args else []
        if method in _PATH_METHODS:
            report.files(self._texts(owner), _PATH_METHODS[method])
        elif method == "open":
            self._open(owner, call.args, call)
        elif method in ("rename", "replace"):
            self._rename(owner, call)
        elif first:
            self._method_given(method, first)
        elif method == "extractall":
            report.within(".", "write")

    def _rename(self, owner: ast.expr, call: ast.Call) -> None:
        """A path's takes one argument, and a string's or a table's takes more."""
        if len(call.args) == 1 and not call.keywords and UNKNOWN not in self._texts(owner):
            self._report.files(self._texts(owner), "move")
            self._report.files(self._texts(call.args[0]), "write")

    def _method_given(self, method: str, first: list[str]) -> None:
        if _SAVING_METHOD.fullmatch(method) or (method == "save" and "." in "".join(first)):
            self._report.files(first, "write")
        elif method == "extractall":
            self._report.within(first[0], "write")
        elif method.startswith("execute"):
            self._execute(first[0])

    def _execute(self, sql: str) -> None:
        harm = "none" if sql == UNKNOWN else harm_of_sql(sql)  # mostly a query, built elsewhere
        if self._server and harm != "none":
            database = Database(self._server, server="*")
            self._report.thing(database, "publish", exact=False, destroys=harm == "destroys")
        elif self._database != ":memory:":
            change_database_file(self._database, harm, self._report)

    def _open(self, path: ast.expr, rest: list[ast.expr], call: ast.Call) -> None:
        mode = rest[0] if rest else _keyword(call, "mode")
        letters = self._texts(mode)[0].partition(":")[0] if mode else "r"
        if set(letters) <= set("rwaxbt+") and set(letters) & set("wax+"):
            action: TargetAction = "write" if set(letters) & set("wx") else "edit"
            self._report.files(self._texts(path), action)

    def _name(self, node: ast.expr) -> str:
        """The dotted name of a function, with its import undone."""
        parts = []
        while isinstance(node, ast.Attribute):
            parts.append(node.attr)
            node = node.value
        match node:
            case ast.Name(name):
                root = self._imports.get(name, name)
            case ast.Call(ast.Name("__import__"), [ast.Constant(str(root))]):
                pass
            case _:
                return ""
        return ".".join([root, *reversed(parts)])

    def _texts(self, node: ast.expr, depth: int = 0) -> list[str]:
        """The strings or paths that an expression may stand for. Never empty."""
        if depth >= _MAX_DEPTH:
            return [UNKNOWN]
        match node:
            case ast.Constant(str(text)):
                return [text.replace("__unknown__", UNKNOWN)]
            case ast.Name(name):
                return self._values.get(name, [UNKNOWN])
            case ast.List(items) | ast.Tuple(items) if items:
                return list(map(partial(self._text, depth=depth), items))
            case ast.Attribute(_, "stdout" | "stderr"):
                return ["-"]
            case ast.Subscript(ast.Attribute(_, "argv"), ast.Constant(int(index))) if index:
                return self._parameters[index - 1 : index] or [UNKNOWN]
            case ast.Subscript(ast.Attribute(_, "environ"), ast.Constant("HOME")):
                return [self._report.workspace.home]
        return [self._composed(node, depth)]

    def _text(self, part: ast.expr, depth: int) -> str:
        texts = self._texts(part, depth + 1)
        return texts[0] if len(texts) == 1 and len(texts[0]) < 4096 else UNKNOWN

    def _composed(self, node: ast.expr, depth: int) -> str:
        one = partial(self._text, depth=depth)
        match node:
            case ast.JoinedStr(parts):
                return "".join(map(one, parts))
            case ast.FormattedValue(value):
                return one(value)
            case ast.BinOp(left, ast.Add(), right):
                return one(left) + one(right)
            case ast.BinOp(left, ast.Div(), right):
                return posixpath.join(one(left), one(right))
            case ast.Attribute(owner, "parent"):
                return posixpath.dirname(one(owner)) or "."
            case ast.Call(function, arguments):
                return self._returned(function, [one(argument) for argument in arguments], depth)
        return UNKNOWN

    def _returned(self, function: ast.expr, arguments: list[str], depth: int) -> str:
        name, home = self._name(function), self._report.workspace.home
        if name in ("pathlib.Path", "Path", "os.path.join", "os.getcwd", "pathlib.Path.cwd"):
            return posixpath.join(*arguments or ["."])
        if name == "pathlib.Path.home":
            return home
        if name in ("io.BytesIO", "io.StringIO"):
            return "-"
        if name.startswith("tempfile."):
            return f"/tmp/tmp{UNKNOWN}"
        if name in (*_SAME_PATH, "os.path.expanduser", "sorted", "list") and arguments:
            return _expand_user(arguments[0], home)
        return self._of_path(function, arguments, depth)

    def _of_path(self, function: ast.expr, arguments: list[str], depth: int) -> str:
        """What a path's method returns."""
        if not isinstance(function, ast.Attribute):
            return UNKNOWN
        owner = self._texts(function.value, depth + 1)[0]
        match function.attr:
            case "expanduser" | "resolve" | "absolute":
                return _expand_user(owner, self._report.workspace.home)
            case "joinpath" | "glob":
                return posixpath.join(owner, *arguments)
            case "rglob":
                return posixpath.join(owner, "**", *arguments)
        return UNKNOWN


def _expand_user(path: str, home: str) -> str:
    return home + path[1:] if path == "~" or path.startswith("~/") else path


def _keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)
