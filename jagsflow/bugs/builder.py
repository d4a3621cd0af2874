"""BUGS source as it is being written, together with the data it names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Builder:
    def __init__(self) -> None:
        self.data: dict[str, Any] = {}
        self._lines: list[str] = []
        self._depth = 1

    def add(self, *lines: str) -> None:
        self._lines += ["  " * self._depth + line for line in lines]

    def section(self, *comments: str) -> None:
        self._lines += [""] if self._lines else []
        self.add(*(f"# {comment}" for comment in comments))

    @contextmanager
    def loop(self, index: str, last: object, needed: bool = True) -> Iterator[None]:
        if not needed:
            yield
            return
        self.add(f"for ({index} in 1:{last}) {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")

    def given(self, name: str, value: Any) -> str:
        """Supply `value` as data, and return its name for use in the code."""
        self.data[name] = value
        return name

    def define(self, name: str, value: str) -> str:
        """Add a deterministic node, and return its name."""
        self.add(f"{name} <- {value}")
        return name

    @property
    def code(self) -> str:
        return "\n".join(["model {", *self._lines, "}", ""])


def remark(text: str) -> str:
    """Users' text as an end-of-line comment that cannot become code."""
    return "  # " + re.sub(r"[^A-Za-z0-9 _.:,()\[\]^+-]", "?", text)[:60]
