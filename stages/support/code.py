"""Digests of the code that a stage runs. They leave out comments and docstrings, so rewording one reruns nothing."""

import ast
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mirnet_core.errors import MirnetError

REGISTRY_ENTRY = re.compile(r"([\w.]+):\w+")  # a registry imports "module:Class" when it is first used


@dataclass(frozen=True)
class Module:
    """A source file's digest, and the study's own files that it imports."""

    digest: str
    imports: frozenset[Path]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            tree = _WithoutProse().visit(ast.parse(path.read_bytes(), path))
        except SyntaxError as error:
            raise MirnetError(f"{path}, line {error.lineno}: {error.msg}.") from error
        digest = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:16]
        names = set(_imported_names(tree, path))
        return cls(digest, frozenset(file for name in names for file in _files_of(name)))


def code_of(stages: list[str]) -> dict[str, dict[str, str]]:
    """For each stage, the digest of every file that it imports, directly or not."""
    modules: dict[Path, Module] = {}
    digests = {}
    for stage in stages:
        found: set[Path] = set()
        waiting = set(_files_of(f"stages.{stage}"))
        while waiting:
            path = waiting.pop()
            found.add(path)
            if path not in modules:
                modules[path] = Module.read(path)
            waiting |= modules[path].imports - found
        digests[stage] = {name: modules[Path(name)].digest for name in sorted(path.as_posix() for path in found)}
    return digests


class _WithoutProse(ast.NodeTransformer):
    """Removes docstrings, the descriptions of settings, and imports that only a type checker follows."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id == "Field":
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "description"]
        return self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if isinstance(node.test, ast.Name) and node.test.id == "TYPE_CHECKING" else node


def _imported_names(tree: ast.AST, path: Path) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.parts[: -node.level] if node.level else ()
            module = ".".join(filter(None, [*package, node.module]))
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and (entry := REGISTRY_ENTRY.fullmatch(str(node.value))):
            yield entry[1]


def _files_of(name: str) -> Iterator[Path]:
    """The files in the study that Python runs to import a dotted name: its packages', and its own."""
    folder = Path()
    for part in filter(None, name.split(".")):
        folder /= part
        yield from filter(Path.is_file, (folder / "__init__.py", folder.with_suffix(".py")))
        if not folder.is_dir():
            return
