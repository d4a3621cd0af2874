"""Bytes as text."""

import math


def decode(content: bytes) -> str | None:
    """UTF-8, UTF-16 or Windows-1252 as text, or None."""
    from charset_normalizer import from_bytes

    # Data are not prose: judged by its tidiness, valid UTF-8 such as ≤5 µg loses to cp1252.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    return str(min(matches, key=lambda match: match.encoding == "cp1252")) if matches else None
