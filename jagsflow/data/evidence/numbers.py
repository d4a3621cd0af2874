"""Evidence of censoring in the numbers themselves, whatever the language or order of a table."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from jagsflow.core.arrays import Floats, Mask
from jagsflow.data.evidence.contents import Contents, spaced
from jagsflow.data.evidence.piles import TOP_GRADE, Piles, are_tied, weigh_pile
from jagsflow.data.evidence.weights import GUESS, HINT, LOW, PROOF, Evidence, Results, lowness
from jagsflow.data.findings import Findings
from jagsflow.data.notation.cells import Limit, is_fraction, on_one_ratio, read_cells
from jagsflow.data.notation.names import names_limit
from jagsflow.data.notation.results import Kind

_LEAST_SHARE = 0.05  # of the rows; fewer hardly move a fit
_STRAY_SHARE = 0.1  # of the measured rows may lie under a limit, as estimates do
_CLEAR_OF_LIMIT = 1.3  # most measured values are this many times their limit, or more
_MOST = 0.75  # of the rows must agree, since some measured values do equal their limit
_MOST_LIMITS = 4  # columns that are read in full, of those that a sample of rows suggests
_CERTAIN = 3 * PROOF  # a copy gives each limit, so it outweighs any flag
_CLOSE = 0.02  # ratios that differ by less are one, but for rounding
_SAMPLE = 200  # rows, among which a limit must show
_MOST_CODES = 6  # in a flag
_SHARES = {1.0: "", 0.5: "half of ", 0.5**0.5: "1/√2 of "}  # the usual stand-ins


def by_pile(results: Results, contents: Contents) -> Iterator[Evidence]:
    """Many rows on the least or the greatest value. Alone, that is never more than a guess."""
    for side, piles in results.ends.items():
        rows = piles.values == piles.levels[at := piles.fullest()]
        share = rows.sum() / piles.counts.sum()
        is_large = not at and share > 2 * _LEAST_SHARE
        weight = (piles.weight(at) + HINT * is_large) * (rows.sum() > 3)
        if results.limit:  # if it is most of what lies far under the limit, it is a code
            far = results.measured & (2 * results.numbers < results.limit.values)
            weight += PROOF * (far[rows].all() and rows.sum() > max(2, far.sum() / 2))
        if share >= _LEAST_SHARE and weight >= PROOF and not contents.is_balanced(rows):
            value = results.numbers[rows][0]
            end = "the maximum" if side is Kind.ABOVE else "one low value" if at else "the minimum"
            half = ", half of the limit of other rows" * (2 * value in results.numbers[results.low])
            yield Evidence(GUESS, {"": side * rows}, equal=f"{end}, {value:.10g}{half}")


def by_limits(results: Results, contents: Contents) -> Iterator[Evidence]:
    """Rows that equal another column, or one fraction of it, while the others lie above it."""
    limits, filled = _limits(results, contents), results.flagged & results.low & (not results.limit)
    for limit in limits:  # a flagged row that equals some limit holds no filled-in number
        filled &= limit.values != results.numbers
    numbers = np.where(results.measured | filled, results.numbers, np.nan)
    for limit in limits:
        on, share = _on_limit(numbers, limit)
        rest = ~on & results.measured & (limit.values > 0)
        is_named = limit is results.limit or names_limit(limit.text)
        is_sure = limit is results.limit or (is_named and share in _SHARES)
        if on.sum() > 1 and (is_sure or _is_a_floor(numbers, limit.values, on, rest)):
            ratios = np.where(on, share, numbers / np.where(rest, limit.values, np.nan))
            weight = _weigh_ratios(ratios, share, int((results.low & ~on).sum()), is_named)
            called = "their" if limit.text == "limit" else "the limit" * is_named
            equal = _SHARES.get(share, f"{share:.3g} of ") + f"{called} {limit.text}".strip()
            weight = min(weight, PROOF if limit is results.limit else GUESS)
            yield Evidence(weight, {"": Kind.BELOW * on}, limit=limit.text, equal=equal)


def _weigh_ratios(ratios: Floats, share: float, hidden: int, is_named: bool) -> int:
    """The points for the rows at `share` of their limit, beside `hidden` non-detects."""
    piles, size = Piles(ratios, hidden * (share == 1)), int((ratios == share).sum())
    least = _LEAST_SHARE * (piles.counts.sum() - size)
    usual = piles.usual(int(piles.levels.searchsorted(share)), piles.counts)
    weight = weigh_pile(size, usual) + is_named
    weight = min(weight, int(GUESS * size / max(least + _LEAST_SHARE * hidden, 1)))
    # Rounding puts some values on a limit, but not many more than the lab reports under it.
    honest = hidden + ((ratios < 1) & (ratios != share)).sum()
    excess = size / max(3, least, honest * (4 if share == 1 else 2))
    return max(weight, HINT, is_named * (PROOF if excess >= 1 else GUESS * (excess >= _MOST)))


def on_any_limit(results: Results, contents: Contents) -> Mask:
    """The rows that may be stand-ins, however few they are in the whole table."""
    found = np.zeros_like(results.measured)
    for limit, share in product(_limits(results, contents), _SHARES):
        rows = results.measured | (results.flagged & (share < 1))
        found |= rows & is_fraction(results.numbers, limit.values, share)
    return found


def _limits(results: Results, contents: Contents) -> list[Limit]:
    """The formula's limit, and the unused columns that their names or a sample of rows suggest."""
    names = contents.of_kind("iuf")
    rows = spaced(np.flatnonzero(results.measured | results.flagged), _SAMPLE)
    with np.errstate(all="ignore"):
        ratios = np.sort(results.numbers[rows, None] / contents.sample(names, rows), axis=0)
        is_lowest = np.isclose(ratios, ratios[:1], rtol=_CLOSE, atol=0) & (ratios < 1)
    hits = ((ratios == 1) | (ratios == 0.5) | is_lowest).sum(axis=0)
    is_floor = (ratios > 1).sum(axis=0) + hits >= (1 - _STRAY_SHARE) * len(rows)
    is_named = np.fromiter(map(names_limit, names), bool)
    scores = np.where(is_named, hits + len(rows), hits * (hits > 1) * is_floor)
    ranked = (names[at] for at in np.argsort(-scores, kind="stable") if scores[at])
    ours = [name for name in ranked if contents.describes(name, results.name) is not False]
    found = [Limit(contents.numbers(name), name) for name in ours[:_MOST_LIMITS]]
    return [results.limit, *found] if results.limit else found


def _on_limit(numbers: Floats, limit: Limit) -> tuple[Mask, float]:
    """The most rows that lie on one fraction of their limits, and that fraction."""
    options = [(is_fraction(numbers, limit.values, share), share) for share in _SHARES]
    ratios = numbers / np.where(limit.values > 0, limit.values, np.nan)
    # Any pile is some fraction of a constant, but a fraction of several limits is no accident.
    if (on := on_one_ratio(ratios)).any() and (share := float(np.median(ratios[on]))) <= _MOST:
        is_simple = np.isclose(round(1 / share) * share, 1, rtol=_CLOSE)
        is_shared = on.sum() >= _MOST * (ratios < 1).sum()
        options += [(on, share)] if is_shared and (is_simple or np.ptp(limit.values[on])) else []
    return max(options, key=lambda option: option[0].sum())


def _is_a_floor(numbers: Floats, limits: Floats, on: Mask, rest: Mask) -> bool:
    """Whether a column acts as a limit, and not as a count, a flag, a baseline or a part."""
    ratios = numbers[rest] / limits[rest]
    if not 2 <= len(ratios) < on.sum() / _LEAST_SHARE or (ratios < 1).mean() > _STRAY_SHARE:
        return False
    is_count = not (limits[on] % 1).any() and not (numbers[rest] % 1).any()
    # Limits vary far less than results do, but another count varies as much.
    spreads = [np.log(abs(each[on | rest]) + 1).std() for each in (limits, numbers)]
    is_count &= bool(limits[on].max() <= TOP_GRADE or spreads[0] > _MOST * spreads[1])
    if is_count or np.median(ratios) < _CLEAR_OF_LIMIT:
        return False
    is_flag = not np.ptp(limits[rest]) and limits[rest][0] not in limits[on]
    return not is_flag and lowness(np.where(on | rest, numbers, np.nan), on) >= LOW


def marking_columns(results: Results, contents: Contents, limits: list[Evidence]) -> list[str]:
    """The unused columns that may mark the rows on a limit or in a pile, by a sample of rows."""
    anchors = [each.reading > 0 for each in limits]
    for piles in results.ends.values():
        places = {0, piles.fullest(), int(piles.counts.argmax())}
        anchors += [piles.values == piles.levels[at] for at in places if piles.counts[at] > 2]
    found = [name for on in anchors for name in contents.marking(on, results.measured & ~on)]
    return [name for name in found if name not in [each.limit for each in limits]]


def by_marks(results: Results, name: str, contents: Contents, limits: list[Evidence]) -> Evidence:
    """A column with codes that mark just the rows on a limit, or those in the piles at one end."""
    places, measured = contents.distinct(name).places, results.measured
    said, weight, codes = Kind.MEASURED * measured, 0, np.unique(places[measured])
    for code in codes if 1 < len(codes) <= _MOST_CODES else ():
        marked = measured & (places == code)
        options = [(piles.weight_of_marked(marked), side) for side, piles in results.ends.items()]
        for each in limits:
            on = each.reading > 0
            if on[marked].mean() > 1 - _LEAST_SHARE and marked[on].mean() > 1 - _STRAY_SHARE:
                # A total equals one of its parts in just the rows that have no others.
                most = _CERTAIN if names_limit(each.limit) else GUESS
                options.append((min(each.weight + HINT, most), Kind.BELOW))
        points, side = max(options, default=(0, Kind.BLANK))
        if points >= GUESS and not contents.is_balanced(marked):
            said[marked], weight = side, max(weight + HINT, points)
        elif _is_an_end(results.numbers[marked], results.numbers[measured]):
            is_low = results.numbers[marked][0] == results.numbers[measured].min()
            said[marked] = Kind.BELOW if is_low else Kind.ABOVE
            weight += HINT
    # A flag has one code for most of the other rows, which a scale of grades has not.
    rest = np.bincount(places[said == Kind.MEASURED] + 1, minlength=1)
    weight -= HINT * bool(rest.max() < _MOST * (rest.sum() - 1))
    return Evidence(max(weight, 0) * bool(2 * rest.max() >= rest.sum() > 0), {"": said}, name)


def _is_an_end(own: Floats, every: Floats) -> bool:
    """Whether they are most of the rows on the least or the greatest value: enough, in a flag."""
    is_extreme = (own.min() == every.max()) != (own.max() == every.min())
    return bool(is_extreme and len(own) > max(1, (every == own[0]).sum() / 2))


def by_direction(results: Results, flag: str, weight: int) -> Iterator[Evidence]:
    """The formula's own flag read the wrong way round, as the place of the tied rows shows."""
    numbers, measured, kinds = results.numbers, results.measured, results.kinds
    low, high = results.flagged & results.low, results.flagged & ~results.low

    if are_tied(numbers[high]) and lowness(numbers, high) >= LOW and not results.is_time:
        yield Evidence(weight, {"": np.select([high, low], [Kind.BELOW, Kind.ABOVE], kinds)}, flag)
    for side, rows, signed in ((Kind.BELOW, low, numbers), (Kind.ABOVE, high, -numbers)):
        is_swapped = are_tied(numbers[measured]) and rows.sum() > 2 and not are_tied(numbers[rows])
        if is_swapped and lowness(signed, measured) >= LOW:
            said = np.select([measured, rows], [side, Kind.MEASURED], kinds)
            yield Evidence(GUESS, {"": said}, flag)


def by_copy(results: Results, contents: Contents) -> Iterator[Evidence]:
    """A column with the results as the lab wrote them, `<` and all, perhaps in another unit."""
    numbers, measured = np.where(results.numbers == 0, np.nan, results.numbers), results.measured
    levels, firsts = np.unique(np.where(measured, numbers, np.nan), return_index=True)
    rows, names = spaced(firsts[~np.isnan(levels)], 8), contents.of_kind("O")
    ratios = contents.sample(names, rows) / numbers[rows, None]
    hits = np.isclose(ratios[:, None], ratios, _CLOSE, 0).sum(axis=0) + 2 * (ratios == 1)
    for at in np.flatnonzero(hits.max(axis=0, initial=0) > max(2, len(rows) / 2)):
        cells = read_cells(contents.table[names[at]], Findings(contents.table.index))
        both, words = cells.are(Kind.MEASURED) & measured, cells.are(Kind.UNREADABLE) & measured
        same = np.isclose(cells.number / numbers, ratios[hits[:, at].argmax(), at], _CLOSE, 0)
        if same[both if both.any() else measured].mean() >= _MOST:
            low = cells.low | (words & (lowness(results.numbers, words) >= LOW))
            said = Kind.BELOW * low + Kind.ABOVE * cells.are(Kind.ABOVE)
            yield Evidence(_CERTAIN if cells.censored.any() else GUESS, {"": said}, names[at])
