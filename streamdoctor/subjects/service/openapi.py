"""The least request that fits a service's OpenAPI document, with the prompt in its strings."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from streamdoctor.dialects.asking import object_at
from streamdoctor.model import jsonio
from streamdoctor.model.jsonio import Json
from streamdoctor.subjects.service.requests import FORM, MARKER, PROMPT, ServiceRequest

_DEEPEST = 8
_FOR_THE_PROMPT = re.compile("prompt|message|question|query|input|content|text|^q$|^parts$")
_BEST_EMPTY = re.compile("histor|tool|file|attach|image|document|context|source|ids$")
_BY_FORMAT = {
    "uuid": "00000000-0000-4000-8000-000000000000",
    "date-time": "2026-01-01T00:00:00Z",
    "date": "2026-01-01",
    "email": "user@example.com",
    "uri": "https://example.com/",
}
_BY_NAME = {"role": "user", "model": "gpt-4o"}


def request_for(asked: ServiceRequest, document: Any) -> ServiceRequest | None:
    """Return `asked` as the document would have it, or None if that lacks its path."""
    try:
        return _request_for(asked, document)
    except (AttributeError, LookupError, TypeError, ValueError):
        return None  # The document is not one that can be followed.


def _request_for(asked: ServiceRequest, document: Json) -> ServiceRequest:
    operations = _operations_at(urlsplit(asked.url.replace("{port}", "1")).path, document)
    method = next(each for each in (asked.method.lower(), "post", "get", "") if each in operations)
    operation, values = operations[method], _Values(document)
    query = {
        each["name"]: values.of(each.get("schema", {}), each["name"])
        for each in map(values.resolved, operation.get("parameters", ()))
        if each["in"] == "query" and f"{each['name']}=" not in asked.url
        if each.get("required") or _FOR_THE_PROMPT.search(each["name"].lower())
    }
    url = asked.url + ("&" if "?" in asked.url else "?") + _encoded(query) if query else asked.url
    request = replace(asked, method=method.upper(), url=url, body=b"", is_of_api=False)
    content = object_at(values.resolved(operation.get("requestBody", {})), "content")
    if "application/json" in content:
        return replace(request, body=jsonio.dumps(values.of(content["application/json"]["schema"])))
    if FORM in content:
        body = _encoded(values.of(content[FORM]["schema"])).encode()
        return replace(request, body=body, headers=asked.headers | {"content-type": FORM})
    return request


def _operations_at(path: str, document: Json) -> Json:
    """Raises LookupError."""
    for template, operations in sorted(document["paths"].items(), key=lambda each: "{" in each[0]):
        parts = map(re.escape, re.split(r"\{[^}]*\}", template))
        if re.fullmatch("[^/]+".join(parts), path):
            return dict(operations)
    raise LookupError(path)


def _encoded(members: Json) -> str:
    return urlencode(members).replace(quote(MARKER), MARKER)


class _Values:
    def __init__(self, document: Json) -> None:
        self._document = document

    def resolved(self, schema: Json) -> Json:
        """Follow a reference within the document, and take the first choice that is not null."""
        for _ in range(_DEEPEST):
            choices = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
            if "$ref" in schema:
                reference, schema = schema["$ref"], self._document
                for key in reference.split("/")[1:]:
                    schema = schema[key]
            elif choices:
                schema = next((each for each in choices if each.get("type") != "null"), {})
        return schema

    def of(self, schema: Json, name: str = "", depth: int = 0) -> Any:
        schema = self.resolved(schema)
        if depth > _DEEPEST:
            return None
        if allowed := [schema["const"]] if "const" in schema else schema.get("enum"):
            return "user" if "user" in allowed else allowed[0]
        match schema.get("type", "object" if "properties" in schema else "string"):
            case "object":
                members = schema.get("properties", {}).items()
                return {
                    key: self.of(member, key, depth + 1)
                    for key, member in members
                    if key in schema.get("required", ()) or _is_wanted(key)
                }
            case "array":
                count = schema.get("minItems", 0 if _BEST_EMPTY.search(name.lower()) else 1)
                return [self.of(schema.get("items", {}), name, depth + 1)] * min(count, 10)
            case "boolean":
                return "stream" in name
            case "integer" | "number":
                return schema.get("minimum", 1)
        return _string_for(name, schema)


def _is_wanted(key: str) -> bool:
    """Whether a member that may be left out is sent even so."""
    is_other = re.search("system|id$|max|context|type", key.lower())
    return key == "stream" or bool(_FOR_THE_PROMPT.search(key.lower()) and not is_other)


def _string_for(name: str, schema: Json) -> str:
    if known := _BY_FORMAT.get(schema.get("format", "")) or _BY_NAME.get(name):
        return known
    return "streamdoctor" if re.search("(^|_)id$|Id$", name) else PROMPT
