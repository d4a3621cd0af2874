"""The options that say what to report."""

import re
from pathlib import Path
from typing import Any

import click

from jagsflow.cli.options import declared
from jagsflow.core.options import ReportOptions, picked

_NEXT_PAIR = re.compile(r",(?=[^,=]+=)")


def _read_numbers(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list | None:
    try:
        return [float(part) for text in texts for part in text.split(",")] or None
    except ValueError:
        raise click.BadParameter("write numbers with commas between, as in 10,97.5.") from None


def _read_rows(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict | None:
    rows = []
    for text in dict.fromkeys(texts):
        pairs = [part.partition("=") for part in _NEXT_PAIR.split(text)]
        row = {name.strip(): value.strip() for name, _, value in pairs}
        if not all([*row, *row.values()]) or len(row) < len(pairs):
            raise click.BadParameter(f"write {text!r} as in depth=5,zone=A. Repeat --at for more.")
        rows += [] if row in rows else [row]
    if any(row.keys() != rows[0].keys() for row in rows):
        raise click.BadParameter("each --at must name the same columns.")
    return {name: _typed([row[name] for row in rows]) for name in rows[0]} if rows else None


question_options = declared(
    {
        "--threshold LIMIT ...": "A limit to compare with: a number in the data's units, or as in "
        "'15 ug/L'. With --by or --each it may also be a column, or be repeated as in "
        "'Lead=15 ug/L'.",
        "--thresholds FILE": "With --by or --each, a table whose columns are the analyte, its "
        "limit and, optionally, the limit's unit.",
        "--at NAME=VALUE,... ...": "Report at these predictors, as in depth=5,zone=A. Repeat it "
        "for more rows.",
        "--percentiles NUMBERS ...": "The percentiles to report, such as 90,99. A high one's upper "
        "limit is the UTL, and 10 is the B10 life.  [default: 95]",
        "--level FLOAT": "The probability that intervals, limits and verdicts hold.  "
        "[default: 0.95]",
        "--contrasts FACTOR": "Compare every pair of this factor's levels.",
        "--quantity NAME": "What --contrasts compares: mean, median or a percentile such as p95.  "
        "[default: median]",
        "--future INTEGER": "Give the prediction limit, UPL, for this many future occasions.",
        "--retest PLAN": "Give the UPL under retesting, such as 1-of-2 or 1-of-3.",
        "--oel LIMIT ...": "Give AIHA's exposure categories for this limit, which is written like "
        "--threshold and is its default.",
        "--times NUMBERS ...": "Give the share that survives past each, as in 365,730.",
        "--horizon FLOAT": "Give the restricted mean up to this time.",
        "--measure [hazard]": "Give effects as hazard ratios.",
        "--sensitivity": "Show how each limit moves with the prior.",
        "--dic": "Give the deviance information criterion.",
    },
    at={"callback": _read_rows},
    percentiles={"callback": _read_numbers},
    times={"callback": _read_numbers},
)


def asked(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments that those options stand for."""
    listed = _read_standards(options["thresholds"]) if options["thresholds"] else []
    threshold = _limits("threshold", options["threshold"], listed)
    limits = {"threshold": threshold, "oel": _limits("oel", options["oel"], [])}
    return {**picked(ReportOptions, options), **limits}


def _limits(flag: str, texts: tuple[str, ...], listed: list[tuple[str, Any]]) -> Any:
    """One limit, or a mapping from names. One given outright wins over the file's."""
    pairs = [text.rpartition("=") for text in texts]
    if len(texts) == 1 and not pairs[0][1] and not listed:
        return texts[0]
    named = {name.strip(): value.strip() for name, _, value in pairs}
    if "" in named or len(named) < len(pairs):
        raise click.UsageError(
            f"Give --{flag} once, or once for each name, as in --{flag} 'Lead=15 ug/L'."
        )
    return dict(listed) | named or None


def _read_standards(path: Path) -> list[tuple[str, Any]]:
    import jagsflow as jf
    from jagsflow.data.notation.units import heading_unit
    from jagsflow.formula.predictors import level_name

    table = jf.read_table(path)
    if len(table.columns) not in (2, 3):
        raise jf.DataError(
            f"{path} must have two columns, the analyte and its limit, or a third for the unit."
        )
    found: dict[str, str] = {}
    cells = table.dropna(subset=table.columns[:2]).astype(object).fillna("")
    for name, limit, *unit in cells.itertuples(index=False):
        text = level_name(limit)
        bare = text[-1:].isdigit() and " " not in text
        text = f"{text} {''.join(map(str, unit)) or heading_unit(table.columns[1]) * bare}".strip()
        if found.setdefault(level_name(name), text) != text:
            raise jf.DataError(f"{path} has two limits for {name}. Keep one.")
    return list(found.items())


def _typed(cells: list[str]) -> list[Any]:
    """Numbers, unless they would be written otherwise, like the label 007."""
    try:
        numbers = [float(cell) for cell in cells]
    except ValueError:
        return cells
    return cells if any(re.match(r"0\d|\d{16}", cell) for cell in cells) else numbers
