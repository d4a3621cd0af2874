"""Many fits as people read them: in a terminal, a notebook or a page of their own."""

from collections import Counter
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jagsflow.batch.groups import Labels
from jagsflow.batch.outcome import COUNTS, FAILED, NOT_CONVERGED, OK, Outcome
from jagsflow.batch.tables import overall
from jagsflow.core.errors import count, listing
from jagsflow.report.tables import effect_cells
from jagsflow.report.text import notebook_block, paragraph
from jagsflow.report.wording import given, number
from jagsflow.results.effects import CHANGE, EFFECTS, TREND

if TYPE_CHECKING:
    from jagsflow.batch.fits import Fits

_MOST_ROWS = 30
_SHOWN = "mean", "mean_ucl", "median", "p95", "p95_ucl", "exceedance"


def as_text(fits: "Fits", most: int | None = _MOST_ROWS) -> str:
    table = brief(fits)
    parts = [
        [title(fits), *totals(fits)],
        [table.to_string(index=False, max_rows=most), legend(fits)],
    ]
    if len(found := trends(fits)):
        parts.append(["Trends:", found.to_string(index=False, max_rows=most)])
    for heading, lines in remarks(fits, most).items():
        parts.append([f"{heading}:", *(f"  {line}" for line in lines)])
    return "\n\n".join("\n".join(lines) for lines in parts)


def as_html(fits: "Fits") -> str:
    parts = [f"<b>{escape(title(fits))}</b>", paragraph(totals(fits))]
    parts += [
        brief(fits).to_html(index=False, border=0, max_rows=_MOST_ROWS),
        paragraph([legend(fits)]),
    ]
    if len(found := trends(fits)):
        parts += [paragraph(["Trends:"]), found.to_html(index=False, border=0, max_rows=_MOST_ROWS)]
    parts += [paragraph([f"{head}:", *lines]) for head, lines in remarks(fits, _MOST_ROWS).items()]
    return notebook_block(parts)


def name(labels: Labels) -> str:
    """A group as messages name it."""
    return " / ".join(map(_label, labels))


def title(fits: "Fits") -> str:
    request = fits.recipe.request
    return (
        f"{request.formula} ({request.family or request.distribution.name}), by {listing(fits.by)}"
    )


def totals(fits: "Fits") -> list[str]:
    groups = Counter(each.status for each in fits.outcomes)
    statuses = [
        f"{groups[status]:,} {status}" for status in (OK, NOT_CONVERGED, FAILED) if groups[status]
    ]
    rows = sum(each.counts[0] for each in fits.outcomes)
    failed = sum(each.counts[0] for each in fits.outcomes if each.status != OK)
    left_out = sum(each.counts[-1] for each in fits.outcomes if each.status == OK)
    return [
        f"{count(len(fits.outcomes), 'group')}: {', '.join(statuses)}. Seed {fits.seed}.",
        f"{count(rows, 'row')}: {rows - failed - left_out:,} fitted, {left_out:,} left out of "
        f"their group's fit, {failed:,} in groups with no result.",
    ]


def legend(fits: "Fits") -> str:
    text = "Estimates are posterior medians, and a ucl is a one-sided 95% upper limit."
    threshold = fits.recipe.threshold
    shown = threshold if isinstance(threshold, str | None) else given(threshold)
    return text if threshold is None else f"{text} Exceedance is the share above {shown}."


def brief(fits: "Fits") -> pd.DataFrame:
    """The main columns of the table as text, without those that are empty."""
    outcomes = fits.outcomes
    columns = [(by, [_label(each[k]) for each in fits.labels]) for k, by in enumerate(fits.by)]
    columns.append(("status", [_status(each) for each in outcomes]))
    counts = np.array([each.counts for each in outcomes]).T
    columns += [
        (k, [f"{n:,}" for n in ns]) for k, ns in zip(COUNTS, counts, strict=True) if ns.any()
    ]
    if "unit" not in fits.by and any(units := [each.unit or "" for each in outcomes]):
        columns.append(("unit", units))
    found = overall(outcomes, fits.recipe.threshold)
    columns += [(k, [number(value) for value in found[k]]) for k in _SHOWN if k in found]
    headings, cells = zip(*columns, strict=True)
    return pd.DataFrame(dict(enumerate(cells))).set_axis(list(headings), axis="columns")


def trends(fits: "Fits") -> pd.DataFrame:
    """The effects of time as text, a row for each group and term."""
    rows = [
        (name(labels), *label, *values)
        for labels, each in zip(fits.labels, fits.outcomes, strict=True)
        if each.effects
        for label, values in zip(*each.effects, strict=True)
        if label[1] in {TREND, CHANGE}
    ]
    table = pd.DataFrame(rows, columns=["group", "term", "measure", *EFFECTS])
    return table[["group", "term"]].join(
        pd.DataFrame([effect_cells("95%")(None, row) for row in table.to_dict("records")])
    )


def remarks(fits: "Fits", most: int | None) -> dict[str, list[str]]:
    """The failures, cautions and notes. What holds for every group is said once."""
    found: dict[str, list[str]] = {}
    sections: dict[str, list[tuple[str, ...]]] = {
        "No result": [(_why(each),) if each.reason else () for each in fits.outcomes],
        "Cautions": [each.cautions for each in fits.outcomes],
        "Notes": [each.notes for each in fits.outcomes],
    }
    for heading, texts in sections.items():
        times = Counter(text for own in texts for text in set(own))
        shared = [text for text in texts[0] if times[text] == len(texts) > 1]
        lines = [f"Every group: {text}" for text in shared]
        for labels, own in zip(fits.labels, texts, strict=True):
            if rest := [text for text in own if text not in shared]:
                lines.append(f"{name(labels)}: {' '.join(' '.join(rest).splitlines())}")
        if most and len(lines) > most:
            lines[most:] = [f"... and {len(lines) - most:,} more in table()."]
        if lines:
            found[heading] = lines
    return found


def _why(outcome: Outcome) -> str:
    return f"{outcome.reason} Limits: {outcome.limits}." if outcome.limits else outcome.reason


def _status(outcome: Outcome) -> str:
    return "ok, with caution" if outcome.status == OK and outcome.cautions else outcome.status


def _label(label: str | None) -> str:
    # Quoted, so that a control character in the data cannot act on the terminal.
    return "(blank)" if label is None else label if label.isprintable() else repr(label)
