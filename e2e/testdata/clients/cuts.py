"""A stream's events must not depend on how its bytes are cut.

Run by clients_test.go against the installed wheel. Each piece is a chunk of HTTP, which keeps its
bounds whatever TCP does. cuts.ts does the same.
"""

import json
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from random import Random
from threading import Thread

from reeve_sdk import Reeve, UnreachableError

SEEDS = 200
PIECES = ["a", " ", ":", "é", "語", "🦓", "\u2028", "\u0085", "\ufeff", "\r\n", "data: ", "id: 9"]
NOISE = [": ping", ":", ": data: 語🦓", ":id: 9", "event: message", "retry: 5", "database: no"]


class Sender(HTTPServer):
    """Has the frames to send, the size of each piece, and where the next connection ends."""

    frames: list[bytes]
    size: Callable[[], int]
    lost_at: int | None


class Stream(BaseHTTPRequestHandler):
    """Sends the frames that follow Last-Event-ID."""

    protocol_version = "HTTP/1.1"
    server: Sender

    def do_GET(self) -> None:
        """Answers any route."""
        after = int(self.headers.get("Last-Event-ID", 0))
        rest = b"".join(self.server.frames[after:])[: self.server.lost_at]
        self.server.lost_at, self.close_connection = None, True
        answer = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        while rest:
            piece = rest[: self.server.size()]
            answer, rest = answer + b"%x\r\n%s\r\n" % (len(piece), piece), rest[len(piece) :]
        self.wfile.write(answer + b"0\r\n\r\n")


def spell(event: dict[str, object], chance: Random) -> bytes:
    """Writes an event in one of the ways that the format allows, at times after a heartbeat."""

    def field(name: str, value: object) -> str:
        return f"{name}:{chance.choice(['', ' '])}{value}"

    text = json.dumps(event, ensure_ascii=False, indent=chance.choice([None, 1]))
    lines = [field("data", line) for line in text.split("\n")]
    for other in [field("id", event["seq"]), *chance.choices(NOISE, k=chance.randrange(3))]:
        lines.insert(chance.randint(0, len(lines)), other)
    lines = [*chance.choice([[], [": ping", ""]]), *lines, ""]
    return "".join(line + chance.choice(["\n", "\r\n"]) for line in lines).encode()


def read(size: Callable[[], int], lost_at: int | None = None) -> object:
    """Returns the first events that the SDK reads, or why it could not."""
    sender.size, sender.lost_at = size, lost_at
    url = f"http://127.0.0.1:{sender.server_port}"
    reeve = Reeve(url=url, token="any", retry_for=0 if lost_at is None else 5)
    try:
        with closing(reeve.stream.event_list()) as stream:
            return list(islice(stream, len(sender.frames)))
    except (UnreachableError, ValueError) as error:
        return error


sender = Sender(("127.0.0.1", 0), Stream)
Thread(target=sender.serve_forever, daemon=True).start()
for seed in range(SEEDS):
    chance = Random(seed)
    events: list[dict[str, object]] = [
        {"seq": seq + 1, "text": "".join(chance.choices(PIECES, k=chance.randrange(9)))}
        for seq in range(chance.randint(1, 5))
    ]
    sender.frames = [spell(event, chance) for event in events]
    anywhere = partial(chance.randint, 1, 20)
    ways = {
        "whole": read(lambda: 1 << 20),
        "byte by byte": read(lambda: 1),
        "cut anywhere": read(anywhere),
    }
    # Each new connection is waited for, so few are lost.
    if seed % 40 == 0:
        ways["lost and resumed"] = read(anywhere, chance.randrange(len(b"".join(sender.frames))))
    for way, got in ways.items():
        assert got == events, f"seed {seed}, {way}: {sender.frames} gave {got}"
print(f"{SEEDS} streams read the same, however they were cut")
