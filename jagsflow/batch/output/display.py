"""Many fits as people read them: in a terminal, a notebook or a page of their own."""

import re
from collections import Counter
from collections.abc import Callable

import pandas as pd

from jagsflow.batch.groups import apart, label_text, name
from jagsflow.batch.outcome import FAILED, NOT_CONVERGED, OK, Batch, Outcome
from jagsflow.core.errors import count, listing
from jagsflow.data.response import is_survival
from jagsflow.model.request import split_formula
from jagsflow.report.account import CAUTIONED, NO_RESULT, Figure, urgency
from jagsflow.report.answer import HEADINGS
from jagsflow.report.text import Paragraph, as_text, without_blanks
from jagsflow.report.wording import VERDICTS, cells_of, level, row_label
from jagsflow.results.subsets import OVERALL
from jagsflow.results.tables.current import DIRECTIONS

_MOST_ROWS = 30  # of a printed table; the page and the files have all
_OBVIOUS = re.compile("^(overall|at the latest date ?)?(for )?")  # of a place, on a line
_MOST_NAMED = 4  # groups in a sentence


def overview(fits: Batch, most: int | None = _MOST_ROWS, show: Callable[..., str] = as_text) -> str:
    """For a terminal, or with `as_html` for a notebook. A table has at `most` so many rows."""
    parts: list[Paragraph] = [headlines(fits), [title(fits), totals(fits)]]
    parts += [[brief(fits), legend(fits)]]
    parts += [[f"{heading}:", table] for heading, table in details(fits).items()]
    for heading, lines in remarks(fits, most).items():
        parts.append([f"{heading}:", *(f"  {line}" for line in lines)])
    return show([*filter(None, parts)], index=False, max_rows=most)


def title(fits: Batch) -> str:
    """The model, and what it is fitted apart to."""
    return f"{fits.formula} ({fits.recipe.family}), by {listing(fits.by)}"


def totals(fits: Batch) -> str:
    """What became of the groups."""
    groups = Counter(each.status for each in fits.outcomes)
    statuses = [f"{groups[each]:,} {each}" for each in (OK, NOT_CONVERGED, FAILED) if groups[each]]
    return f"{count(len(fits.outcomes), 'group')}: {', '.join(statuses)}. Seed {fits.seed}."


def by_attention(fits: Batch) -> list[Outcome]:
    """Above, undecided, no result, rising, cautioned and the rest, each the furthest over first."""

    def need(outcome: Outcome) -> tuple[list[int], float]:
        # A group of non-detects has a caution that says just that, and is the least of worries.
        is_cautioned = bool(outcome.cautions and outcome.counts[1])
        concerns = [each.concern for each in _on_line(outcome)]
        concerns += [NO_RESULT if outcome.reason else CAUTIONED * is_cautioned]
        sizes = (each.size for each in _on_line(outcome) if each.verdict in VERDICTS)
        return sorted(filter(None, concerns), reverse=True), next(sizes, 0)

    return sorted(fits.outcomes, key=need, reverse=True)


def headlines(fits: Batch) -> list[str]:
    """The answer across groups: the first figure that was asked for, and each verdict's count."""
    lines = [(name(fits.labels[each.number]), _on_line(each)) for each in by_attention(fits)]
    every = [(group, each) for group, figures in lines for each in figures]
    found = []
    for what in dict.fromkeys(each.what for each in max((own for _, own in lines), key=len)):
        same = [(group, each) for group, each in every if each.what == what]
        if judged := [(group, each) for group, each in same if each.verdict]:
            found.append(_tally(judged, len(lines)))
        elif (first := same[0][1]).asked and not found:
            said = [f"{f.value} in {k} ({f.detail})" for k, f in same if f.place == first.place]
            subject = label_text(f"{what} {first.place}".strip())
            found.append(f"The {subject} is {listing(said, _MOST_NAMED)}.")
    return found


def _tally(figures: list[tuple[str, Figure]], groups: int) -> str:
    first = figures[0][1]
    words = VERDICTS if first.verdict in VERDICTS else DIRECTIONS
    high, unsure, low = (sum(f.verdict == word for _, f in figures) for word in words)
    text = f"The {first.what} is {words[0]}{' its threshold' * (words == VERDICTS)} in "
    text += f"{count(high, 'group')}, {words[1]} in {unsure:,} and {words[2]} in {low:,}"
    text += f", with no verdict in {groups - len(figures):,}." if groups > len(figures) else "."
    for word in words:
        if names := [group for group, f in figures if f.verdict == word and f.concern]:
            text += f" {word.capitalize()}: {listing(names, _MOST_NAMED)}."
    return text


def brief(fits: Batch) -> pd.DataFrame:
    """A line of text for each group, `by_attention`, without the columns that are empty."""
    rows = [_line(fits, each) for each in by_attention(fits)]
    fullest = max(rows, key=len)  # which sets the order of the columns
    return without_blanks([fullest, *rows])[1:]


def _line(fits: Batch, outcome: Outcome) -> dict[str, str]:
    rows, exact, _, above, _, left_out = outcome.counts
    cells = {"unit": (outcome.unit or "") * ("unit" not in fits.by)}
    if latest := outcome.tables.get("current_levels"):
        cells["latest"] = latest.text["date"][0]
    for each in _on_line(outcome):
        place = label_text(_OBVIOUS.sub("", each.place))
        if each.verdict:  # the place follows the verdict, so that all groups share the columns
            *_, last = each.cells
            cells |= each.cells | {last: each.cells[last] + f" ({place})" * bool(place)}
        else:
            cells |= {k + f", {place}" * bool(place): cell for k, cell in each.cells.items()}
    counts = {"rows": rows, "censored": rows - left_out - exact}
    if is_survival(split_formula(fits.formula)[0]):
        counts = {"rows": rows, "events": rows - left_out - above, "censored": above}
    cells |= {heading: f"{n:,}" for heading, n in counts.items()}
    cells["left out"] = f"{left_out:,}" * bool(left_out)
    cells["family"] = outcome.family * (fits.recipe.request.family == "auto")
    cells["status"] = outcome.status + ", with caution" * bool(outcome.cautions)
    labels = dict(zip(fits.by, map(label_text, fits.labels[outcome.number]), strict=True))
    return labels | {apart(heading, fits.by): cell for heading, cell in cells.items()}


def _on_line(outcome: Outcome) -> list[Figure]:
    """A figure with a verdict counts at its worst place alone."""
    worst = {each.what: each for each in sorted(outcome.figures, key=urgency) if each.verdict}
    return [each for each in outcome.figures if not each.verdict or each is worst[each.what]]


def legend(fits: Batch) -> str:
    """How to read the `brief` table."""
    stated = level(fits.recipe.question.level)
    return (
        f"What needs attention comes first. Brackets hold a {stated} interval, and a ucl or lcl is "
        f"a one-sided {stated} upper or lower limit."
    )


def details(fits: Batch) -> dict[str, pd.DataFrame]:
    """The tables that were asked for, where a group's line cannot hold all of one."""
    question, kinds = fits.recipe.question, {k for each in fits.outcomes for k in each.tables}
    names = [*question.tables, "current_levels" if "current_levels" in kinds else "verdicts"]
    names += ["estimates"] if question.at is not None else []
    found = {kind: _worded(fits, kind) for kind in names}
    long = [kind for kind in question.tables if len(found[kind]) > len(fits.outcomes)]
    return {HEADINGS[k]: table for k, table in found.items() if "where" in table or k in long}


def remarks(fits: Batch, most: int | None) -> dict[str, list[str]]:
    """The failures, cautions and notes. What several groups share is said once."""
    found: dict[str, list[str]] = {}
    sections: dict[str, list[tuple[str, ...]]] = {
        "No result": [(_why(each),) if each.reason else () for each in fits.outcomes],
        "Cautions": [each.cautions for each in fits.outcomes],
        "Notes": [each.notes for each in fits.outcomes],
    }
    for heading, texts in sections.items():
        groups: dict[str, list[str]] = {}
        for labels, own in zip(fits.labels, texts, strict=True):
            for text in dict.fromkeys(own):
                groups.setdefault(" ".join(text.splitlines()), []).append(name(labels))
        lines = []
        for text, names in groups.items():
            who = listing(names, most or len(names))
            lines.append(f"{'Every group' if len(names) == len(texts) > 1 else who}: {text}")
        if most and len(lines) > most:
            lines[most:] = [f"... and {len(lines) - most:,} more in table()."]
        if lines:
            found[heading] = lines
    return found


def _worded(fits: Batch, kind: str) -> pd.DataFrame:
    """The groups' rows of one of the answer's tables, as text."""
    question, family, rows = fits.recipe.question, fits.recipe.request.distribution, []
    for each in by_attention(fits):
        for key, row in table.items() if (table := each.tables.get(kind)) else []:
            texts = {"group": name(fits.labels[each.number]), "where": ""}
            for heading, part in zip(each.tables[kind].names, key, strict=True):
                texts[heading] = "" if part == OVERALL else label_text(row_label(heading, part))
            rows.append(texts | cells_of(kind, key[-1], row, question.level, family.support.floor))
    return without_blanks(rows)


def _why(outcome: Outcome) -> str:
    return f"{outcome.reason} Limits: {outcome.limits}." if outcome.limits else outcome.reason
