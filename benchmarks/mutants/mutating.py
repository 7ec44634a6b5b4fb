"""Changes to one line of Python, of the sort that a slip makes."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

_SWAPS = (
    (r" \+= ", " = "),
    (r" is not None", " is None"),
    (r" is None", " is not None"),
    (r" and ", " or "),
    (r" or ", " and "),
    (r" == ", " != "),
    (r"\bcontinue$", "break"),
    (r"\bif not ", "if "),
)


@dataclass(frozen=True)
class Mutant:
    # From the folder that holds the library.
    file: str
    line: int
    # The lines of its function.
    function: range
    old: str
    new: str

    def applied_to(self, source: str) -> str:
        lines = source.split("\n")
        lines[self.line - 1] = self.new
        return "\n".join(lines)


def mutants_of(file: str, source: str, run_lines: Collection[int], within: str) -> Iterator[Mutant]:
    """Yield those of the lines that were run, in each function whose full name matches."""
    lines, seen = source.split("\n"), set[tuple[int, str]]()
    for name, function in _functions(ast.parse(source)):
        statements = (each for each in ast.walk(function) if isinstance(each, ast.stmt))
        for statement in statements if re.search(within, name) else ():
            old = lines[statement.lineno - 1]
            if statement is function or statement.lineno not in run_lines:
                continue
            for new in _changes(statement, old):
                if new != old and (statement.lineno, new) not in seen:
                    seen.add((statement.lineno, new))
                    yield Mutant(file, statement.lineno, _lines_of(function), old, new)


def _lines_of(function: ast.stmt) -> range:
    return range(function.lineno, (function.end_lineno or function.lineno) + 1)


def _functions(module: ast.Module) -> Iterator[tuple[str, ast.stmt]]:
    for node in module.body:
        prefix, members = (
            (f"{node.name}.", node.body) if isinstance(node, ast.ClassDef) else ("", [node])
        )
        for member in members:
            if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                yield prefix + member.name, member


def _changes(statement: ast.stmt, line: str) -> Iterator[str]:
    code = line.partition("  #")[0]
    if isinstance(statement, ast.Assert):
        return
    yield from (re.sub(old, new, code, count=1) for old, new in _SWAPS if re.search(old, code))
    if isinstance(statement, ast.If) and code.endswith(":"):
        yield re.sub(r"\b((?:el)?if) .*:$", r"\1 False:", code)
    elif statement.lineno == statement.end_lineno and _has_effect(statement):
        yield code[: statement.col_offset] + "pass"


def _has_effect(statement: ast.stmt) -> bool:
    """To leave out the first value of a variable would only give a NameError."""
    if isinstance(statement, ast.Assign):
        return not isinstance(statement.targets[0], ast.Name | ast.Tuple)
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.AugAssign | ast.Raise)
