"""An object as Python's `print` or Node's `console.log` shows it, back to plain values.

Nothing is evaluated. The text is respelt as one Python expression, which `ast` parses, and only
the literals of its tree are read. A class's name is never looked up.
"""

import ast
import re
import warnings
from typing import Any

from streamdoctor.model import jsonio, limits

# A syntax tree takes a hundred times the room of its text.
_MOST_CHARACTERS = 4 * limits.MIB
_MOST_DEPTH = 100

_TOKEN = re.compile(
    r'''(?P<block>"""(?s:.*?)"""(?!"))'''
    r"""|(?P<string>b?'(?:[^'\\\n]|\\.)*+'|b?"(?:[^"\\\n]|\\.)*+")"""
    r"|(?P<backticks>`(?:[^`\\\n]|\\.)*+`)"
    r"|(?P<enum><[\w.]+: (?P<value>'[^'\n]*'|-?\d+)>)"
    r"|(?P<ignored>\[Object: null prototype\] |[A-Z]\w* (?=\{))"
    r"|(?P<elided><[^<>\n]{1,200}>|\[(?:Object|Array|Getter)\]|\.\.\. \d+ more \w+)"
    r"|(?P<date>\d{4}-\d\d-\d\dT[\d:.]+Z)"
    r"|(?P<keyword>\w+=)|(?P<key>[A-Za-z_$][\w$]*:)"
    r"|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<space>\s+)|(?P<word>[\w.+-]+|[,:])"
)
_KEYWORD = re.compile(r"\w+=")
_NEXT_FIELD = re.compile(r" \w+=")
_CONSTANTS = {"null": None, "undefined": None, "true": True, "false": False}
# An elision in one of these hides some of the answer. In any other field it reads as absent.
_ANSWER_FIELD = re.compile(
    r"choices|candidates|delta|message|content|content_block|parts?|item|output|data|chunk"
    r"|tool_?[cC]alls|function|function_?[cC]all|toolUse|reasoningContent"
)
_TOOL_VALUES = ("args", "arguments", "input")


class Unreadable(ValueError):
    """The text is no whole object."""


class Elided(Unreadable):
    """The printer left out a part of the answer. The message is what it wrote there."""


def read(text: str, start: int) -> tuple[Any, int]:
    """The value of the object that starts at `start`, and where it ends."""
    source, end = _as_python(text, start)
    if text[start] == "{" and (value := jsonio.loads_or(text[start:end])) is not None:
        return value, end
    return _value(_parsed(source)), end


def literal(source: str) -> bytes:
    """The content of one quoted string, or of bytes."""
    value = _value(_parsed(source))
    if isinstance(value, str):
        return value.encode("utf-8", "surrogatepass")
    if not isinstance(value, bytes):
        raise Unreadable
    return value


def _parsed(source: str) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.lstrip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Unreadable from None


def _as_python(text: str, start: int) -> tuple[str, int]:
    # Pydantic's `str` has no class name, and parts its fields with spaces: a=1 b=2.
    is_fields = bool(_KEYWORD.match(text, start))
    pieces: list[str] = []
    brackets: list[str] = []
    at = start
    while token := _TOKEN.match(text, at, start + _MOST_CHARACTERS):
        kind = token.lastgroup
        if kind == "space" and not brackets:
            if not _NEXT_FIELD.match(text, at):
                break
            pieces.append(",")
        elif kind == "elided" and brackets[-1:] == ["{"] and pieces[-1] in ("{", ","):
            pieces.append(f"'': _elided({token[0]!r})")
        elif kind not in ("space", "ignored"):
            pieces.append(_respelt(token, pieces))
        at = token.end()
        if kind == "open":
            brackets.append(token[0])
        elif kind == "close" and brackets:
            brackets.pop()
            if not brackets and not is_fields:
                return "".join(pieces), at
        if len(brackets) > _MOST_DEPTH:
            break
    if brackets or not is_fields or text[at : at + 1].strip():
        raise Unreadable
    return f"_({''.join(pieces)})", at


def _respelt(token: re.Match[str], before: list[str]) -> str:
    text = token[0]
    match token.lastgroup:
        case "block":
            # google-genai escapes nothing in these but their own quotes.
            return repr(text[3:-3].replace(r"\"\"\"", '"""'))
        case "backticks":
            return "'" + text[1:-1].replace("'", r"\'") + "'"
        case "enum":
            return token["value"]
        case "elided":
            # Node puts it straight after the start of a long string.
            joint = "+" if before and before[-1].endswith(("'", '"')) else ""
            return f"{joint}_elided({text!r})"
        case "date":
            return repr(text)
        case "keyword":
            # A field may have the name of one of Python's keywords.
            return " _" + text
        case "key":
            return repr(text[:-1]) + ":"
        case "word" if text not in ",:":
            # Two words stay two, so that a wrapped line is not read as if it were whole.
            return " " + text
    return text


def _value(node: ast.expr | None, is_tool_value: bool = False) -> Any:
    match node:
        case ast.Constant(str() | bytes() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Name(name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, is_tool_value) for item in items]
        case ast.BinOp(op=ast.Add()):
            return _joined(node)
        case ast.Dict(keys, values):
            names = [str(_value(key)) for key in keys]
            return _fields(names, values, is_tool_value)
        case ast.Call(ast.Name("_elided"), [ast.Constant(mark)]):
            raise Elided(mark)
        case ast.Call(args=[], keywords=[_, *_] as keywords):
            names = [(keyword.arg or "")[1:] for keyword in keywords]
            return _fields(names, [keyword.value for keyword in keywords], is_tool_value)
        case ast.Call(ast.Name("Unset") | ast.Attribute(attr="datetime")):
            return None
        case ast.Call(args=[]):
            return {}
    raise Unreadable


def _fields(names: list[str], nodes: list[ast.expr], is_tool_value: bool) -> dict[str, Any]:
    fields = {}
    for name, node in zip(names, nodes, strict=True):
        is_the_tools = is_tool_value or name in _TOOL_VALUES
        try:
            fields[name] = _value(node, is_the_tools)
        except Elided:
            if is_the_tools or isinstance(node, ast.BinOp) or _ANSWER_FIELD.fullmatch(name):
                raise
    return fields


def _joined(node: ast.expr) -> str:
    """Node prints a long string as 'one line' + 'the next'."""
    pieces = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        pieces.append(_value(node.right))
        node = node.left
    pieces.append(_value(node))
    if not all(isinstance(piece, str) for piece in pieces):
        raise Unreadable
    return "".join(reversed(pieces))
