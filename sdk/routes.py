"""Turns a server's OpenAPI document into one method for each route, in both languages.

It also writes the schemas from which sdk/generate has the types made: the document's own,
and for each route one that holds all its fields, wherever in the request they go.
"""

import json
import keyword
import secrets
import subprocess
import sys
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

JSON = "application/json"
BYTES = "application/octet-stream"
STREAM = "text/event-stream"


def describe(binary: str) -> str:
    """Starts a server on an empty home, and returns its document."""
    token = secrets.token_hex(32)
    with tempfile.TemporaryDirectory() as home:
        env = {
            "PATH": "/usr/bin:/bin",
            "HOME": home,
            "REEVE_HOME": home,
            "REEVE_TOKEN": token,
            "REEVE_KEYCHAIN": "off",
            "REEVE_LOCAL_SERVERS": "none",
        }
        command = [binary, "serve", "--listen", "127.0.0.1:0", "--log-level", "error"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url = server.stdout.readline().strip() or sys.exit("the server did not start")
                request = urllib.request.Request(f"{url}/v1/openapi.json")
                request.add_header("Authorization", f"Bearer {token}")
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with direct.open(request, timeout=60) as answer:
                    return str(answer.read().decode())
            finally:
                server.terminate()


@dataclass
class Route:
    """One operation. Its types are names of schemas."""

    name: str
    summary: str
    method: str
    path: str
    params: str
    needs_params: bool
    takes_file: bool
    once: bool
    result: str | None
    gives_file: bool
    item: str | None
    streams: bool


def pascal(name: str) -> str:
    """Spells task-add as TaskAdd."""
    return "".join(word.capitalize() for word in name.split("-"))


def named(schemas: Schema, schema: Schema, name: str) -> str:
    """Returns the name of a schema, which gets this one if it has none."""
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if name in schemas:
        sys.exit(f"the document has a schema named {name} already")
    schemas[name] = schema
    return name


def read_route(schemas: Schema, method: str, path: str, operation: Schema) -> Route:
    """Reads an operation, and adds the schemas that it lacks."""
    name, parameters = operation["operationId"], operation.get("parameters", [])
    bodies = operation.get("requestBody", {}).get("content", {})
    body = bodies.get(JSON, {}).get("schema", {})
    fields, required = dict(body.get("properties", {})), list(body.get("required", []))
    # Each header only repeats a field.
    for parameter in (p for p in parameters if p["in"] != "header"):
        fields[parameter["name"]] = parameter["schema"]
        required += [parameter["name"]] if parameter.get("required") else []
    params = {"type": "object", "properties": fields, "required": required}

    answers = next(r for code, r in operation["responses"].items() if code[0] == "2")["content"]
    result = item = None
    if JSON in answers:
        result = named(schemas, answers[JSON]["schema"], f"{pascal(name)}Answer")
        members = schemas[result].get("properties", {})
        if "cursor" in fields and {"items", "next"} <= members.keys():
            item = named(schemas, members["items"]["items"], f"{pascal(name)}Item")
    return Route(
        name=name,
        summary=operation["summary"],
        method=method.upper(),
        path=path,
        params=named(schemas, params, f"{pascal(name)}Params") if fields else "",
        needs_params=bool(required),
        takes_file=BYTES in bodies,
        once=any(p["name"] == "Idempotency-Key" for p in parameters),
        result=result,
        gives_file="*/*" in answers,
        item=item,
        streams=STREAM in answers,
    )


def groups(routes: list[Route]) -> list[tuple[str, str, list[Route]]]:
    """Returns the name, the description and the routes of each class."""
    return [
        ("Calls", "One method for each route.", [r for r in routes if r.result or r.gives_file]),
        ("Lists", "Each list's items, from all its pages.", [r for r in routes if r.item]),
        ("Streams", "Events as they come, each once.", [r for r in routes if r.streams]),
    ]


def typescript_method(group: str, r: Route) -> str:
    """Writes a route's method in one of the classes."""
    verb, result = {
        "Calls": ("file", "Promise<Response>")
        if r.gives_file
        else ("json", f"Promise<T.{r.result}>"),
        "Lists": ("items", f"AsyncGenerator<T.{r.item}>"),
        "Streams": ("events", "AsyncGenerator<T.Event>"),
    }[group]
    takes = ["content: Content"] if r.takes_file else []
    if r.params:
        takes.append(f"params: T.{r.params}" + ("" if r.needs_params else " = {}"))
    request = [f'method: "{r.method}"', f'path: "{r.path}"']
    request += ["once: true"] * r.once + ["params"] * bool(r.params) + ["content"] * r.takes_file
    name = pascal(r.name)
    return (
        f"  /** {r.summary.replace('*/', '* /')}. `{r.method} {r.path}` */\n"
        f"  {name[0].lower()}{name[1:]}({', '.join([*takes, 'options?: Options'])}): {result} {{\n"
        f"    return this.#transport.{verb}({{ {', '.join(request)} }}, options);\n"
        "  }\n"
    )


def typescript(notice: str, routes: list[Route]) -> str:
    """Writes routes.ts."""
    head = (
        f"// {notice}\n"
        'import type { Content, Options, Transport } from "../transport.js";\n'
        'import type * as T from "./types.js";\n'
    )
    parts = [head]
    for group, description, members in groups(routes):
        methods = "\n".join(typescript_method(group, r) for r in members)
        parts.append(
            f"/** {description} */\nexport class {group} {{\n"
            "  readonly #transport: Transport;\n\n"
            "  constructor(transport: Transport) {\n    this.#transport = transport;\n  }\n\n"
            f"{methods}}}\n"
        )
    return "\n".join(parts)


def python_method(group: str, r: Route) -> str:
    """Writes a route's method in one of the classes."""
    verb, result = {
        "Calls": ("file", "BinaryIO") if r.gives_file else ("json", f"t.{r.result}"),
        "Lists": ("items", f"Iterator[t.{r.item}]"),
        "Streams": ("events", "Generator[t.Event, None, None]"),
    }[group]
    takes = ["self"] + ["content: bytes | str"] * r.takes_file + ["/"]
    request = [f'"{r.method}"', f'"{r.path}"', "params" if r.params else "{}"]
    if r.params:
        takes.append(f"**params: Unpack[t.{r.params}]")
    request += ["once=True"] * r.once + ["content=content"] * r.takes_file
    call = f"self._transport.{verb}(Request({', '.join(request)}))"
    name = r.name.replace("-", "_")
    return (
        f"    def {name}{'_' * keyword.iskeyword(name)}({', '.join(takes)}) -> {result}:\n"
        f"        {json.dumps(f'{r.summary}. `{r.method} {r.path}`')}\n"
        f"""        return {f'cast("{result}", {call})' if verb == "json" else call}\n"""
    )


def python(notice: str, routes: list[Route]) -> str:
    """Writes routes.py."""
    head = (
        f"# {notice}\n# ruff: noqa\n# fmt: off\n"
        "from collections.abc import Generator, Iterator\n"
        "from typing import BinaryIO, Unpack, cast\n\n"
        "from ..transport import Request, Transport\n"
        "from . import types as t\n"
    )
    parts = [head]
    for group, description, members in groups(routes):
        methods = "\n".join(python_method(group, r) for r in members)
        parts.append(
            f'class {group}:\n    """{description}"""\n\n'
            "    def __init__(self, transport: Transport) -> None:\n"
            f"        self._transport = transport\n\n{methods}"
        )
    return "\n\n".join(parts)


def main(binary: str, notice: str, schemas_file: str, ts_file: str, py_file: str) -> None:
    """Writes the three files."""
    # A type named Record would hide TypeScript's own.
    document = json.loads(describe(binary).replace('/schemas/Record"', '/schemas/AgentRecord"'))
    schemas = document["components"]["schemas"]
    named(schemas, schemas.pop("Record"), "AgentRecord")
    routes = [
        read_route(schemas, method, path, operation)
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    ]
    routes.sort(key=lambda r: r.name)
    # The server's version is left out, or every build would be a drift.
    bare = {"openapi": document["openapi"], "info": {"title": "Reeve", "version": "1"}, "paths": {}}
    bare["components"] = {"schemas": schemas}
    Path(schemas_file).write_text(json.dumps(bare, sort_keys=True), "utf-8")
    Path(ts_file).write_text(typescript(notice, routes), "utf-8")
    Path(py_file).write_text(python(notice, routes), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
