"""The rows of a term, split into kinds that each get a formula of their own."""

from collections.abc import Callable

import numpy as np

from jagsflow.core.arrays import Ints, Mask
from jagsflow.own.graph.terms import Unresolved

_USUAL_KINDS, _MOST_KINDS = 24, 96  # past which only a split that is needed is made, and none


class MixedRows(Exception):
    """The rows are of several kinds, which its argument tells apart."""


def by_kind[T](build: Callable[[Ints, bool], T], count: int) -> list[tuple[Ints, T]]:
    """Groups of so many rows, each with what `build` makes of it.

    That raises MixedRows to have a group split. It is told whether it may do so just for speed.
    """
    pending, done = [np.arange(count)], list[tuple[Ints, T]]()
    while pending:
        if (kinds := len(done) + len(pending)) > _MOST_KINDS:
            raise Unresolved("the rows of a loop are of too many kinds")
        try:
            done.append((rows := pending.pop(), build(rows, kinds <= _USUAL_KINDS)))
        except MixedRows as mixed:
            pending += [rows[mixed.args[0] == kind] for kind in np.unique(mixed.args[0])]
    return done


def all_or_none(truths: Mask) -> bool:
    """Whether it is true of every row. Raises MixedRows if it is of only some."""
    if truths.any() and not truths.all():
        raise MixedRows(truths)
    return bool(truths.all())
