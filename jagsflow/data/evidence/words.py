"""Evidence of censoring in a column's codes and heading, which the numbers then weigh."""

import numpy as np

from jagsflow.core.arrays import Mask
from jagsflow.data.columns import Distinct
from jagsflow.data.evidence.contents import Contents, number_in
from jagsflow.data.evidence.piles import are_tied
from jagsflow.data.evidence.weights import GUESS, HINT, LOW, PROOF, Evidence, Results, lowness
from jagsflow.data.notation import flags
from jagsflow.data.notation.names import flag_role, names_no_subject, names_time
from jagsflow.data.notation.results import Kind, mentions_non_detect, read_codes

_SIGNS = {"<", ">", "<=", ">=", "≤", "≥", "detected", "detect"}  # never results or labels
_MOST_CODES = 8  # in a status
# The initials of an event and of its absence. Only F and S are seldom anything else.
_INITIALS = {("f", "s"): GUESS, ("f", "c"): HINT, ("d", "c"): HINT, ("d", "a"): HINT}
_VAGUE = {"e", "delta", "stat", "outcome", "observed"}  # headings of a status, and of much else
_SHORT = 3  # letters
_CODES = flags.YES_NO | flags.CENS | {"2": 2}


def by_words(
    results: Results, name: str, contents: Contents, heading: bool = True
) -> list[Evidence]:
    """What the codes of a column say, and with `heading`, what its name says."""
    role = flag_role(name, results.name) or (flag_role(name, "time") if results.is_time else "")
    found = [_by_heading(results, name, role, contents)] if role and heading else []
    if column := contents.labels.get(name):
        found += [by(results, column, role, contents) for by in (_by_codes, _by_status)]
    return [each for each in found if each.weight > 0]


def _by_codes(results: Results, column: Distinct, role: str, contents: Contents) -> Evidence:
    """A column that holds a lab's codes, such as `<`, `U` or `Not Detected`, whatever else."""
    kinds = column.each(_kind, np.int8)
    marked = (kinds == Kind.BELOW) | (kinds == Kind.ABOVE)
    said = np.where(marked | (kinds == Kind.ABSENT), kinds, 0)
    if role not in ("", "event") or _SIGNS.intersection(map(str.lower, column.cells)):
        return Evidence(PROOF * bool(said.any()), {"": said}, column.name)
    # U may be urban, and ND a state or another analyte, so the other rows must be plain.
    numbers = ~np.isnan(column.each(number_in, float))
    is_plain = column.each(read_codes, np.int8) <= Kind.MEASURED
    is_plain |= any(map(mentions_non_detect, column.cells))  # among comments, any text is
    plain = int((is_plain & ~marked & ~numbers).sum())
    odd = int((~marked).sum()) - plain
    low = lowness(np.where(results.low, np.nan, results.numbers), marked)
    weight = PROOF - (odd > 0) - max(odd - plain, int(numbers.sum()) - 1, 0) + HINT * (low >= LOW)
    weight = min(weight, PROOF - bool(numbers.any() or odd >= plain))
    is_word = any(text.upper() in ("ND", "N.D.", "BDL") for text in column.cells)
    is_written = (results.low & ~results.flagged).sum() > 1
    is_analyte = is_word and (is_written or any(map(contents.variety.get, contents.of_kind("O"))))
    weight *= bool(plain and marked.any() and not is_analyte)
    return Evidence(weight, {"": said}, column.name)


def _kind(text: str) -> Kind:
    kind = flags.qualifier_kind(text)
    is_comment = kind is Kind.UNREADABLE and mentions_non_detect(text)
    return Kind.BELOW if is_comment or Kind.BELOW <= kind <= Kind.TRACE else kind


def _by_status(results: Results, column: Distinct, role: str, contents: Contents) -> Evidence:
    """A column that holds `Dead` and `Alive`, `Censored`, or F and S."""
    stated = {text.lower() for text in column.cells} - flags.UNKNOWN
    stated = stated if len(stated) <= _MOST_CODES else set()
    events, others = ({*filter(form.match, stated)} for form in (flags.EVENT, flags.NO_EVENT))
    if results.is_time and results.has_status:  # the formula may pick among competing causes
        taken = {*column.each(str.lower, object)[results.measured]} & stated
        if taken and taken < stated - others:
            return Evidence(0, {}, column.name)
    is_half = results.is_time and any(map(flags.SURE_STATUS.match, stated))
    weight = GUESS if events and others else is_half * (HINT + (role == "event"))
    for pair, points in _INITIALS.items():
        if stated == {*pair}:
            events, weight = {pair[0]}, points + (role == "event")
    marked = column.each(lambda text: text.lower() in (stated - events if events else others))
    if "censored" in stated and not contents.has_times:
        return Evidence(PROOF, _either_side(results, marked), column.name)
    is_of_lives = stated == {"f", "s"} or any(map(flags.CENSORED.match, stated))
    weight = max(weight, GUESS * is_of_lives)
    return _status(results, contents, column.name, marked, weight, is_of_lives)


def _by_heading(results: Results, name: str, role: str, contents: Contents) -> Evidence:
    """A column of yes and no, or of 0 and 1, whose heading is a flag's."""
    column = contents.distinct(name)
    words = {flags.word(cell) for cell in column.cells[: 2 * _MOST_CODES]} - flags.UNKNOWN
    if (odd := len(words - _CODES.keys())) > _MOST_CODES / 2:
        return Evidence(0, {}, name)
    codes = column.each(lambda cell: _CODES.get(flags.word(cell), np.nan), float)
    no = codes == ("2" in words and "0" not in words)  # R also has 1 and 2 for no and yes
    yes = (codes > 0) & ~no
    if role in ("event", "alive"):
        weight = (HINT if name.lower() in _VAGUE else GUESS) - odd // 2
        is_of_lives = bool(flags.CENSORED.match(name.lower()))
        return _status(results, contents, name, no if role == "event" else yes, weight, is_of_lives)
    if "-1" in words:
        stan = Kind.BELOW * (codes == -1) + Kind.ABOVE * yes
        nonmem = Kind.BELOW * yes + Kind.ABOVE * (codes == -1)
        readings = {"-1 is below the limit, as in Stan": stan, "1 is, as in NONMEM": nonmem}
    elif role in ("below", "detected"):
        marked = yes if role == "below" else no
        readings = {"": Kind.BELOW * marked + Kind.MEASURED * ((yes | no) & ~marked)}
    elif results.is_time and role == "cens":
        readings = {"1 marks the event": _times(no), "1 marks a censored time": _times(yes)}
    else:
        readings = {"": _times(yes)} if results.is_time else _either_side(results, yes)
    if role == "qualifier":  # the name of any remark
        return Evidence(HINT + (lowness(results.numbers, yes) == 1), readings, name)
    # Unless it names the response, or marks rows like limits, it may be about anything else.
    marked = no if role == "detected" else yes
    is_tied = are_tied(results.numbers[marked]) and not are_tied(results.numbers[~marked])
    is_like = is_tied or abs(lowness(results.numbers, marked) - 0.5) >= LOW - 0.5
    weight = GUESS if len(name) > _SHORT else HINT
    if is_like or "-1" in words or names_no_subject(results.name) or len(yes) <= _MOST_CODES:
        weight = PROOF
    if len(readings) > 1 and "-1" not in words and contents.has_times:
        weight = HINT
    is_ours = results.is_time or contents.describes(name, results.name)
    return Evidence((PROOF if is_ours else weight) - odd // 2, readings, name)


def _status(
    results: Results, contents: Contents, name: str, marked: Mask, weight: int, is_of_lives: bool
) -> Evidence:
    """A status belongs to a time. Beside a `weight` it is nothing, but a `y` may be a time.

    So may any response beside words that are only used of lives, such as `suspended`.
    Of several times, the one next to it has the best claim.
    """
    may_be_time = is_of_lives or names_no_subject(results.name)
    may_be_time &= not (contents.has_times or results.low.any())
    beside = [each for each in contents.neighbours(name) if names_time(each)]
    is_ours = not beside or results.name in beside or contents.describes(name, results.name)
    weight = weight + bool(is_ours) if results.is_time and weight else weight * may_be_time
    return Evidence(weight, {"": _times(marked)}, name)


def _times(censored: Mask) -> np.ndarray:
    return np.where(censored, Kind.ABOVE, Kind.MEASURED)


def _either_side(results: Results, marked: Mask) -> dict[str, np.ndarray]:
    """Low rows are non-detects. High ones may be too, under a high limit."""
    below, above = Kind.BELOW * marked, Kind.ABOVE * marked
    if results.is_time or lowness(results.numbers, marked) >= LOW:
        return {"": _times(marked) if results.is_time else below}
    return {"it marks non-detects": below, "it marks values above a limit": above}
