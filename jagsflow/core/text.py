"""Bytes as text."""

import math


def decode(content: bytes, encoding: str | None = None) -> tuple[str | None, str]:
    """The text, or None if the bytes are none, and the name of the encoding that was used.

    Unless one is named, that is UTF-8, UTF-16 or Windows-1252.
    """
    from charset_normalizer import from_bytes

    # Data are not prose: if a sample were judged by its tidiness, ≤5 µg would lose to cp1252.
    match = from_bytes(
        content,
        cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    return (None, "") if match is None else (str(match), match.encoding)
