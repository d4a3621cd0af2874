"""BUGS source as it is being written, together with the data it names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jagsflow.spec.specification import Specification


class Draft:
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
    def loop(self, index: str, last: object) -> Iterator[None]:
        self.add(f"for ({index} in 1:{last}) {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")

    def given(self, name: str, value: Any) -> str:
        """Supply `value` as data, and return its name for use in the code."""
        self.data[name] = value
        return name

    @property
    def code(self) -> str:
        return "\n".join(["model {", *self._lines, "}", ""])


def remark(text: str) -> str:
    """Users' text as an end-of-line comment that cannot become code."""
    return "  # " + re.sub(r"[^A-Za-z0-9 _.:,()\[\]^+-]", "?", text)[:60]


def group_stems(spec: Specification) -> list[str]:
    """For each group term, the stem of its node names: its own name if that is plain."""
    names = [group.name for group in spec.design.matrices.groups]
    plain = re.compile(r"(?!group\d|sd$|sd_)[A-Za-z][A-Za-z0-9_]{0,30}")
    return [name if plain.fullmatch(name) else f"group{k}" for k, name in enumerate(names, 1)]


def monitored_nodes(spec: Specification) -> tuple[str, ...]:
    if not spec.design.has_predictors:
        return tuple(parameter.name for parameter in spec.family.parameters)
    spread, stems = [spec.family.spread.name] if spec.family.spread else [], group_stems(spec)
    return ("beta", *spread, *(f"sd_{s}" for s in stems), *(f"{s}_effect" for s in stems))
