"""What each statement of a source file reads and assigns, and which others it can jump over."""

import ast
import functools
import linecache
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# A variable, and the attributes and keys after it. A key may be a path: `calls[piece.index].name`.
Path = tuple["str | int | Path", ...]

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_BRANCHES = (ast.If, ast.Match)


@dataclass(eq=False)
class Statement:
    """Of a compound statement, only the header."""

    node: ast.stmt
    # The line of the `if` or the loop that decides whether it runs. A header's is its own.
    condition: int
    # Those of its function, in order.
    siblings: list["Statement"]

    @property
    def line(self) -> int:
        return self.node.lineno

    @property
    def last_line(self) -> int:
        is_compound = hasattr(self.node, "body") or hasattr(self.node, "cases")
        parts = self._expressions() if is_compound else [self.node]
        return max([self.line, *(each.end_lineno or 0 for each in parts)])

    @property
    def is_condition(self) -> bool:
        return isinstance(self.node, _BRANCHES)

    @functools.cached_property
    def is_copy(self) -> bool:
        """It only gives a value another name, as `text = delta.content or ""` does."""
        if not isinstance(self.node, ast.Assign) or any(path[1:] for path in self.assigns):
            return False
        calls = (each for each in ast.walk(self.node) if isinstance(each, ast.Call))
        return all(map(_path_of, calls))

    @functools.cached_property
    def is_near_condition(self) -> bool:
        """Its function has one, and so can drop what it is given."""
        return any(each.is_condition for each in self.siblings)

    @property
    def is_refusal(self) -> bool:
        return isinstance(self.node, ast.Raise | ast.Assert)

    @property
    def is_return(self) -> bool:
        return isinstance(self.node, ast.Return)

    @functools.cached_property
    def reads(self) -> list[Path]:
        return [path for path, is_assigned in _paths_in(self._expressions()) if not is_assigned]

    @functools.cached_property
    def assigns(self) -> list[Path]:
        return [path for path, is_assigned in _paths_in(self._expressions()) if is_assigned]

    def _expressions(self) -> list[ast.expr]:
        if isinstance(self.node, _FUNCTIONS):
            return []
        own = (each for each in ast.iter_child_nodes(self.node) if isinstance(each, ast.expr))
        return [*own, *(item.context_expr for item in getattr(self.node, "items", ()))]

    @functools.cache  # noqa: B019 - statements last as long as the process
    def jumps_over(self, to: "Statement | None") -> tuple[tuple[int, Path], ...]:
        """Return what the statements between this one and the next to run would have read.

        None stands for the end of the function.
        """
        if to is None:
            last = self.siblings[-1].line
        elif to.line > self.line:
            last = to.line - 1
        else:
            last = (to.node.end_lineno or 0) if isinstance(to.node, _LOOPS) else 0
        skipped: list[tuple[int, Path]] = []
        # These still hold what an earlier turn of the loop gave them.
        stale = {path[0] for path in self.assigns if isinstance(self.node, _LOOPS)}
        for each in self.siblings:
            if self.line < each.line <= last:
                skipped += ((each.line, path) for path in each.reads if path[0] not in stale)
                stale.update(path[0] for path in each.assigns if len(path) == 1)
        return tuple(skipped)


@functools.cache
def statements_in(filename: str) -> dict[int, Statement]:
    """Return the statement that each line is a part of."""
    by_line: dict[int, Statement] = {}

    def add(node: ast.AST, siblings: list[Statement], condition: int | None) -> None:
        if isinstance(node, ast.stmt):
            if isinstance(node, _BRANCHES + _LOOPS):
                condition = node.lineno
            statement = Statement(node, condition or node.lineno, siblings)
            siblings.append(statement)
            by_line.update(dict.fromkeys(range(node.lineno, statement.last_line + 1), statement))
            if isinstance(node, _FUNCTIONS):
                siblings, condition = [], None
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                add(child, siblings, condition)

    add(ast.parse("".join(linecache.getlines(filename))), [], None)
    return by_line


def _paths_in(nodes: Iterable[ast.AST]) -> Iterator[tuple[Path, bool]]:
    """Yield each longest path, and whether it is assigned."""
    for node in nodes:
        if path := _path_of(node):
            yield path, isinstance(getattr(node, "ctx", None), ast.Store)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            yield from _paths_in([node.func.value, *node.args, *node.keywords])
        else:
            yield from _paths_in(ast.iter_child_nodes(node))


def _path_of(node: ast.AST) -> Path | None:
    owner: ast.AST
    key: ast.AST
    match node:
        case ast.Name(name):
            return (name,)
        case ast.Attribute(owner, attribute):
            key = ast.Constant(attribute)
        case (
            ast.Subscript(owner, key)
            | ast.Call(ast.Attribute(owner, "get"), [key, *_])
            | ast.Call(ast.Name("getattr"), [owner, key, *_])
        ):
            pass
        case _:
            return None
    start = _path_of(owner)
    match key:
        case ast.Constant(str(step) | int(step)) if start:
            return (*start, step)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))) if start:
            return (*start, -number)
        case ast.expr() if start and (inner := _path_of(key)):
            return (*start, inner)
    return None
