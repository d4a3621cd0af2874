"""Flags and statuses that say what they are in words: in their cells, or else in their name."""

import re

import numpy as np

from jagsflow.data.notation import flags
from jagsflow.data.notation.cells import Distinct
from jagsflow.data.notation.names import flag_role, names_time
from jagsflow.data.notation.numerals import BLANKS
from jagsflow.data.related.contents import Contents
from jagsflow.data.related.flag_columns import Flag, Use
from jagsflow.data.syntax import quote_name

_DEATH = re.compile(r"(?:\d ?[:=-] ?)?(?:dead|died|death|deceased)\b")
_ALIVE = re.compile(r"(?:\d ?[:=-] ?)?(?:alive\b|living$)")


def by_words(name: str, column: Distinct, contents: Contents) -> Flag | None:
    """A column that holds `Dead`, `Alive` or `Censored`."""
    words = {text: text.lower() for text in column.cells}
    censored = [text for text, word in words.items() if word == "censored"]
    if censored and not names_time(name):
        uses = _either_side(flags.equals(column.name, censored[0]), name)
        return Flag(column.name, column.each(censored.__contains__), uses)
    events = [t for t, word in words.items() if flags.EVENT.fullmatch(word) or _DEATH.match(word)]
    rest = [t for t, word in words.items() if flags.NO_EVENT.fullmatch(word) or _ALIVE.match(word)]
    # Failed or Running alone could be about anything.
    is_plain = censored or any(_DEATH.match(word) or _ALIVE.match(word) for word in words.values())
    if not (is_plain or (events and rest)) or (not names_time(name) and contents.has_times):
        return None
    if len(events) == 1:
        marked, status = ~column.each(events.__contains__), flags.equals(column.name, events[0])
    else:
        marked = column.each(rest.__contains__)
        status = flags.equals(column.name, [*rest, ""][0]).replace(" == ", " != ")
    return Flag(column.name, marked, [Use("status", status)])


def by_name(name: str, other: str, contents: Contents, non_detects: int) -> Flag | None:
    """A column of yes and no, or of 0 and 1, whose name says which is which."""
    if not (role := flag_role(other, name)) or len((column := contents.distinct(other)).cells) > 20:
        return None
    flag, is_time = quote_name(other), names_time(name)
    words = {flags.word(cell) for cell in column.cells} - BLANKS
    yes, no = ({each for each in words if flags.YES_NO.get(each) == code} for code in (1, 0))
    short = len(words - yes - no) - (1 if role == "qualifier" else 2)
    if words & {"-1", "left", "right"} and words <= flags.CENS.keys():
        marks, uses = {each for each in words if flags.CENS[each]}, [Use("cens", flag)]
    elif role in ("event", "alive") and not is_time:
        # "Event" may number the sampling rounds, and a lab's "status" may be anything.
        marks = no if other.lower() == "status" and not contents.has_times else set()
        uses, short = [Use("status", flag)], max(short + 1, non_detects)
    elif role == "event" and words & {"d", "f"} and "t" not in words:
        return _by_initials(column, words)
    elif role == "event":
        marks, uses = no or (yes if "2" in words else set()), [Use("status", flag)]
    elif role == "alive" or (role == "censored" and is_time):
        marks, uses = words - no, [Use("status", flags.equals(other, 0))]
    elif role == "cens" and is_time:
        marks = yes or no
        uses = [
            Use("status", flag, "1 marks the event"),
            Use("right", flag, "1 marks a censored time"),
        ]
    elif role == "detected":
        marks, uses = no, [Use("detected", flag)]
    elif role == "below":
        marks, uses = yes, [Use("left", flag)]
    else:
        is_letter = role == "qualifier" and not yes & {"1", "true", "yes", "y"}
        marks, uses = set() if is_letter else yes, _either_side(flag, other)
    return Flag(other, column.each(lambda cell: flags.word(cell) in marks), uses, max(short, 0))


def _by_initials(column: Distinct, words: set[str]) -> Flag:
    """A status of letters, with D for dead or F for failed."""
    event = next(cell for cell in column.cells if flags.word(cell) in ("d", "f"))
    use = Use("status", flags.equals(column.name, event), "that is the event")
    marked = np.logical_not(column.each(lambda cell: cell == event))
    return Flag(column.name, marked, [use], max(len(words) - 4, 0))


def _either_side(flag: str, name: str) -> list[Use]:
    left = Use("left", flag, "it marks non-detects")
    right = Use("right", flag, "it marks values above a limit")
    return [right, left] if "right" in name.lower() else [left, right]
