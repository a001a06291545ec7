"""Users' own methods: importing them, telling when they have changed, and sending them to workers."""

import ast
import hashlib
import importlib
import inspect
import marshal
import os
import pickle
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from pkgutil import resolve_name
from types import CodeType
from typing import Any

import cloudpickle

_PROJECT = ("harness", "trials")
_imported: set[str] = set()  # top-level modules that came from users' folders


def import_class(path: str, folder: str | None) -> Any:
    """Import `path` afresh, from `folder` if it is there, whatever an earlier run imported under that name."""
    top = path.replace(":", ".").partition(".")[0]
    importlib.invalidate_caches()
    if folder and PathFinder.find_spec(top, [folder]):
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
        if top in sys.modules and not _lies_in(sys.modules[top], folder):
            _imported.add(top)
    for name in [name for name in sys.modules if name.partition(".")[0] in _imported - {*_PROJECT, "__main__"}]:
        del sys.modules[name]
    before = set(sys.modules)
    try:
        return resolve_name(path if ":" in path else ":".join(path.rsplit(".", 1)))
    finally:
        if root := _root_of(top):
            _imported.update(name for name in sys.modules.keys() - before if "." not in name and _root_of(name) == root)


def _lies_in(module: Any, folder: str) -> bool:
    return Path(getattr(module, "__file__", None) or "").is_relative_to(folder)


def _root_of(name: str) -> Path | None:
    """The folder on the import path that holds a user's top-level module; None for an installed library."""
    own = getattr(sys.modules.get(name), "__dict__", {})  # some modules, such as PyTorch's, make up any attribute
    places = list(own.get("__path__", [])) or [own.get("__file__")]
    if name in (*_PROJECT, "__main__", *sys.stdlib_module_names) or not places[0]:
        return None
    root = Path(places[0]).resolve().parent
    return None if {"site-packages", "dist-packages"} & set(root.parts) else root


def _source_files(root: Path, top: str) -> dict[str, bytes]:
    """A module or package in `root`, and all that it imports from there, inside functions too."""
    found: dict[str, bytes] = {}
    waiting, seen = [top], set(_PROJECT)
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for file in [*root.glob(f"{name}.py"), *sorted((root / name).rglob("*.py"))]:
            found[file.relative_to(root).as_posix()] = content = file.read_bytes()
            waiting += _imports(content)
    return found


def _imports(source: bytes) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # it fails when it is imported, with a better message
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return [name.partition(".")[0] for name in names]


def _behaviour(value: Any, module: str, seen: set[int]) -> Any:
    """The bytecode and constants of a class that has no file, and of the functions beside it that it calls."""
    value = getattr(value, "__func__", value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_behaviour(constant, module, seen) for constant in value.co_consts]
    if isinstance(value, bool | int | float | str | bytes):
        return repr(value)
    if getattr(value, "__module__", None) != module or id(value) in seen:
        return None
    seen.add(id(value))
    if inspect.isclass(value):
        members = [member for name, member in vars(value).items() if name != "__firstlineno__"]
        return [_behaviour(member, module, seen) for member in (*value.__bases__, *members)]
    if inspect.isfunction(value):
        used = [value.__globals__.get(name) for name in value.__code__.co_names]
        return [_behaviour(part, module, seen) for part in (value.__code__, *used)]
    return None


@dataclass(frozen=True)
class OwnCode:
    """A method that is not built in, with what another process needs to run it.

    Attributes:
        pickled: The method's class. One with no module to import, as in a notebook, is there by value.
        folder: Where its module lies; None for an installed library or a notebook.
        files: The source of that module, and of those beside it that it imports.
        importable: Its import path finds it again.
        digest: Changes when the code does.
        working_folder: What the user's relative paths are relative to.
    """

    pickled: bytes
    folder: str | None
    files: dict[str, bytes]
    importable: bool
    digest: str
    working_folder: str

    @classmethod
    def of(cls, given: type, method: type) -> "OwnCode":
        """`given` is the user's class, and `method` is that class or the task's wrapper around it."""
        top = given.__module__.partition(".")[0]
        root, importable = _root_of(top), top != "__main__" and "<locals>" not in given.__qualname__
        files = _source_files(root, top) if root else {}
        identity = sorted(files.items()) if importable else _behaviour(given, given.__module__, set())
        digest = hashlib.sha256(marshal.dumps(identity, 2)).hexdigest()[:16]
        return cls(cloudpickle.dumps(method), str(root) if root else None, files, importable, digest, str(Path.cwd()))

    def load(self) -> Any:
        """In a worker: make the modules importable and relative paths work, and return the class."""
        if Path(self.working_folder).is_dir():
            os.chdir(self.working_folder)
        if self.folder and self._folder_here not in sys.path[:1]:
            sys.path.insert(0, self._folder_here)
        return pickle.loads(self.pickled)

    @cached_property
    def _folder_here(self) -> str:
        """The modules' folder on this node; they are unpacked once, and not for every trial."""
        return str(self.folder) if self._is_on_this_node() else self._unpack()

    def _is_on_this_node(self) -> bool:
        paths = {Path(self.folder or "", name): content for name, content in self.files.items()}
        return all(path.is_file() and path.read_bytes() == content for path, content in paths.items())

    def _unpack(self) -> str:
        folder = tempfile.mkdtemp(prefix="harness-code-")
        for name, content in self.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        return folder
