"""Many fits as people read them: in a terminal, a notebook or a page of their own."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.batch.groups import label_text, name
from jagsflow.batch.outcome import COUNTS, FAILED, NOT_CONVERGED, OK, Outcome
from jagsflow.batch.output.tables import side_by_side
from jagsflow.batch.task import Batch
from jagsflow.core.errors import count, listing
from jagsflow.report import wording
from jagsflow.report.answer import HEADINGS
from jagsflow.report.tables import cells_of, row_label, without_blanks
from jagsflow.report.text import Paragraph, as_text
from jagsflow.report.wording import given, number
from jagsflow.results.subsets import OVERALL
from jagsflow.results.tables.effects import CHANGE, TREND
from jagsflow.results.tables.estimates import MODEL

_MOST_ROWS = 30  # of a printed table; the page and the files have all
_ASKED = "prediction_limit", "exposure", "survival", "restricted_mean", "contrasts"


def overview(fits: Batch, most: int | None = _MOST_ROWS, show: Callable[..., str] = as_text) -> str:
    """For a terminal, or with `as_html` for a notebook. A table has at `most` so many rows."""
    parts: list[Paragraph] = [[title(fits), *totals(fits), *tally(fits)]]
    parts += [[f"{heading}:", table] for heading, table in exceeding(fits).items()]
    parts += [[brief(fits), legend(fits)]]
    parts += [[f"{heading}:", table] for heading, table in details(fits).items()]
    for heading, lines in remarks(fits, most).items():
        parts.append([f"{heading}:", *(f"  {line}" for line in lines)])
    return show(parts, index=False, max_rows=most)


def title(fits: Batch) -> str:
    """The model, and what it is fitted apart to."""
    return f"{fits.formula} ({fits.recipe.family}), by {listing(fits.by)}"


def totals(fits: Batch) -> list[str]:
    """What became of the groups, and of their rows."""
    groups = Counter(each.status for each in fits.outcomes)
    statuses = [f"{groups[each]:,} {each}" for each in (OK, NOT_CONVERGED, FAILED) if groups[each]]
    rows = sum(each.counts[0] for each in fits.outcomes)
    failed = sum(each.counts[0] for each in fits.outcomes if each.status != OK)
    left_out = sum(each.counts[-1] for each in fits.outcomes if each.status == OK)
    return [
        f"{count(len(fits.outcomes), 'group')}: {', '.join(statuses)}. Seed {fits.seed}.",
        f"{count(rows, 'row')}: {rows - failed - left_out:,} fitted, {left_out:,} left out of "
        f"their group's fit, {failed:,} in groups with no result.",
    ]


def tally(fits: Batch) -> list[str]:
    """For each quantity, how many groups have each verdict. A group counts at its worst."""
    worst: dict[str, dict[int, int]] = {}
    for each in fits.outcomes:
        if table := each.tables.get("verdicts"):
            for key, word in zip(table.keys, table.text["verdict"], strict=True):
                ranks, rank = worst.setdefault(key[-1], {}), wording.VERDICTS.index(word)
                ranks[each.number] = min(rank, ranks.get(each.number, rank))
    lines = []
    for quantity, ranks in worst.items():
        above, undecided, below = np.bincount([*ranks.values()], minlength=3).tolist()
        none = len(fits.outcomes) - len(ranks)
        rest = f", with no verdict in {none:,}" if none else ""
        lines.append(
            f"The {wording.name(quantity)} is above its threshold in {count(above, 'group')}, "
            f"undecided in {undecided:,} and below in {below:,}{rest}."
        )
    return lines


def exceeding(fits: Batch) -> dict[str, pd.DataFrame]:
    """What is above its threshold, and what may be, each with the furthest over first."""
    words = {"Above the threshold": "above", "Undecided": "undecided"}
    found = {heading: _worded(fits, "verdicts", verdict=[word]) for heading, word in words.items()}
    return {heading: table for heading, table in found.items() if len(table)}


def details(fits: Batch) -> dict[str, pd.DataFrame]:
    """The trends, and the tables that were asked for."""
    question = fits.recipe.question
    names = [*["estimates"] * (question.at is not None), *_ASKED]
    names += [*["effects"] * bool(question.measure), "sensitivity", "dic"]
    found = {"Trends": _worded(fits, "effects", measure=[TREND, CHANGE])}
    found |= {HEADINGS[each]: _worded(fits, each) for each in names}
    return {heading: table for heading, table in found.items() if len(table)}


def legend(fits: Batch) -> str:
    """How to read the `brief` table."""
    question, level = fits.recipe.question, fits.recipe.question.level
    text = f"Estimates are posterior medians, and a ucl is a one-sided {wording.level(level)} upper"
    text += f" limit. {wording.limit_names(level)}"
    if question.at is not None:
        text += " They are for the row named under where."
    if any("verdicts" in each.tables for each in fits.outcomes):
        text += " Exceedance is the share of values above the threshold."
    return text


def brief(fits: Batch) -> pd.DataFrame:
    """The main columns of the table as text, without those that are empty."""
    outcomes, found = fits.outcomes, side_by_side(fits.outcomes, fits.recipe)
    columns = [(by, [label_text(each[k]) for each in fits.labels]) for k, by in enumerate(fits.by)]
    columns.append(("status", [_status(each) for each in outcomes]))
    counts = np.array([each.counts for each in outcomes]).T
    columns += [(COUNTS[k], [f"{n:,}" for n in counts[k]]) for k in np.flatnonzero(counts.any(1))]
    if "unit" not in fits.by and any(units := [each.unit or "" for each in outcomes]):
        columns.append(("unit", units))
    if fits.recipe.request.family == "auto":
        columns.append(("family", [each.family for each in outcomes]))
    shown = ["where", "threshold", "mean", "mean_ucl", "mean_verdict", "median", "median_verdict"]
    for each in filter(wording.is_percentile, found):
        shown += [each, f"{each}_{'lcl' if wording.is_low(each) else 'ucl'}", f"{each}_verdict"]
    for key in filter(found.__contains__, [*shown, "exceedance", "method"]):
        show = given if key == "threshold" else number
        cells = [v if isinstance(v, str) else "" if np.isnan(v) else show(v) for v in found[key]]
        columns += [(key, cells)] if set(cells) - {"", MODEL} else []
    headings, texts = zip(*columns, strict=True)
    return pd.DataFrame(dict(enumerate(texts))).set_axis(list(headings), axis="columns")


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


def _worded(fits: Batch, kind: str, **only: list[str]) -> pd.DataFrame:
    """The groups' rows of one of the answer's tables, as text. `only` chooses among them."""
    question, family, rows = fits.recipe.question, fits.recipe.request.distribution, []
    for labels, each in zip(fits.labels, fits.outcomes, strict=True):
        if not (table := each.tables.get(kind)):
            continue
        for key, row in table.items():
            if all(row[column] in wanted for column, wanted in only.items()):
                texts = {"group": name(labels), "where": ""}
                for level, part in zip(table.names, key, strict=True):
                    texts[level] = "" if part == OVERALL else label_text(row_label(level, part))
                texts |= cells_of(kind, key[-1], row, question.level, family.support.floor)
                texts["unit"] = (each.unit or "") * (kind == "verdicts")
                rows.append((_excess(row), texts))
    return without_blanks([texts for _, texts in sorted(rows, key=lambda row: -row[0])])


def _excess(row: dict[str, Any]) -> float:
    """How far a verdict's figure is over its threshold, as a share of it."""
    if "threshold" not in row:
        return 0
    figure = next((row[k] for k in ("estimate", "ucl", "lcl") if np.isfinite(row[k])), np.inf)
    return (figure - row["threshold"]) / (abs(row["threshold"]) or 1)


def _why(outcome: Outcome) -> str:
    return f"{outcome.reason} Limits: {outcome.limits}." if outcome.limits else outcome.reason


def _status(outcome: Outcome) -> str:
    return "ok, with caution" if outcome.status == OK and outcome.cautions else outcome.status
