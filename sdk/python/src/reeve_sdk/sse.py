"""Server-sent events."""

from collections.abc import Iterable, Iterator


def frames(lines: Iterable[bytes]) -> Iterator[tuple[str | None, bytes]]:
    """Yields each frame's id and data. A heartbeat has neither; one cut short is dropped."""
    frame_id: str | None = None
    data: list[bytes] = []
    for line in lines:
        field, _, value = line.rstrip(b"\r\n").partition(b":")
        if field == b"id":
            frame_id = value.strip().decode()
        elif field == b"data":
            data.append(value.removeprefix(b" "))
        elif line in (b"\n", b"\r\n"):
            yield frame_id, b"\n".join(data)
            frame_id, data = None, []
