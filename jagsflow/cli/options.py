"""The options that commands share, and what they stand for."""

import re
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import Any

import click

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
type Options = dict[str, Any]  # a command's, as click has read them

FILE = click.Path(path_type=Path)
_WORDS = re.compile(r"\[([a-z0-9.,|]+)\]")
_NEXT_PAIR = re.compile(r",(?=[^,=]+=)")
_TYPES = {"INTEGER": int, "FLOAT": float, "OEL": float, "FILE": FILE, "DIR": FILE}
_SHARE = {"is_flag": False, "flag_value": "~ 1", "callback": lambda _, __, text: text or False}


def declared(helps: dict[str, str], **more: dict[str, Any]) -> Decorator:
    """Options as --help lists them, each with its help.

    "--flag" is a switch. "--flag VALUE" takes a value, of the type that `_TYPES` gives its name or
    else as text, and "--flag [a|b]" one of those words. With " ..." after it, it may be repeated.
    `more` has any further arguments of `click.option`, by the option's name. Its "keyword" is the
    library's name for the option, where that differs.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for usage, text in reversed(helps.items()):
            flag, _, value = usage.removesuffix(" ...").partition(" ")
            words = _WORDS.fullmatch(value)
            kind = click.Choice(words[1].split("|")) if words else _TYPES.get(value)
            own: dict[str, Any] = {"type": kind} if value else {"is_flag": True}
            own |= {"metavar": value or None, "help": text}
            own |= {"multiple": usage.endswith(" ..."), **more.get(flag[2:].partition("/")[0], {})}
            names = filter(None, [flag, own.pop("keyword", None)])
            command = click.option(*names, show_default=bool(own.get("default")), **own)(command)
        return command

    return decorate


def _read_priors(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    priors = {}
    for text in texts:
        name, tilde, prior = text.rpartition("~")
        if not tilde:
            raise click.BadParameter(f"write {text!r} as in BUGS: 'mu ~ dnorm(0, 0.01)'.")
        priors[name.strip()] = prior.strip()
    return priors


def _read_truncation(_: click.Context, __: click.Parameter, text: str | None) -> tuple | None:
    if text is None:
        return None
    if len(ends := [end.strip() for end in text.split(",")]) != 2:
        raise click.BadParameter("write LOWER,UPPER, and leave out an open side, as in '0.5,'.")
    return tuple(map(_number_or_column, ends))


def _number_or_column(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return None if text in ("", "None") else text


def _read_numbers(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list | None:
    try:
        return [float(part) for text in texts for part in text.split(",")] or None
    except ValueError:
        raise click.BadParameter("write numbers with commas between, as in 10,97.5.") from None


def _read_rows(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict | None:
    rows = []
    for text in texts:
        pairs = [part.partition("=") for part in _NEXT_PAIR.split(text)]
        row = {name.strip(): value.strip() for name, _, value in pairs}
        if not all([*row, *row.values()]) or len(row) < len(pairs):
            raise click.BadParameter(f"write {text!r} as in depth=5,zone=A. Repeat --at for more.")
        rows += [] if row in rows else [row]
    if any(row.keys() != rows[0].keys() for row in rows):
        raise click.BadParameter("each --at must name the same columns.")
    return {name: _typed([row[name] for row in rows]) for name in rows[0]} if rows else None


def _typed(cells: list[str]) -> list[Any]:
    """Numbers, unless they would be written otherwise, like the label 007."""
    try:
        numbers = [float(cell) for cell in cells]
    except ValueError:
        return cells
    return cells if any(re.match(r"0\d|\d{16}", cell) for cell in cells) else numbers


reading_options = declared(
    {
        "--sheet NAME": "The sheet of a workbook.",
        "--decimal [.|,]": "The decimal mark, if in doubt.",
        "--dayfirst/--monthfirst": "How to read 03/04/2020.",
        "--encoding NAME": "The encoding of a file that is not UTF-8, such as cp1250.",
        "--wqp": "FILE is a Water Quality Portal export.",
        "--missing [drop]": "Leave out blank responses.",
        "--pool": "Fit several analytes, fractions or media as one.",
        "--prior 'NAME ~ BUGS' ...": "A prior, such as 'mu ~ dnorm(0, 0.01)'. May be repeated.",
    },
    dayfirst={"default": None},
    prior={"keyword": "priors", "callback": _read_priors},
)
_AUTO_OR_NO = {"default": "auto", "callback": lambda _, __, text: text != "no" and text}
model_options = declared(
    {
        "--spread '~ TERMS'": "Predictors of the log spread. With auto, a factor's level gets "
        "its own where it looks wider than the others. '~ 1' keeps one.",
        "--components [auto|1|2]": "The number of populations. With auto, a second and higher one "
        "counts as far as the data show it.",
        "--smooth [auto|no]": "With auto, a date's trend bends where the data show a bend.",
        "--serial 'TIME | SERIES'": "The date or number along which samples are correlated, within "
        "any series, or no. With auto, it is looked for along a date in the formula.",
        "--zeros ['~ TERMS']": "Allow for a share of true zeros, with these predictors.",
        "--cure ['~ TERMS']": "Allow for a share who never have the event, with these predictors.",
        "--weights COLUMN": "A column that says how many rows each stands for.",
        "--truncated LOWER,UPPER": "Numbers or columns outside which no value could be in the "
        "data.",
    },
    spread={"default": "auto"},
    components={"default": "auto", "callback": lambda _, __, n: int(n) if n.isdigit() else n},
    zeros=_SHARE,
    cure=_SHARE,
    smooth=_AUTO_OR_NO,
    serial=_AUTO_OR_NO,
    truncated={"callback": _read_truncation},
)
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
        "--quantity NAME": "What --contrasts compares: mean, median, a percentile such as p95, "
        "or restricted_mean, up to --horizon.  [default: median]",
        "--future INTEGER": "Give the prediction limit, UPL, for this many future occasions.",
        "--retest PLAN": "Give the UPL under retesting, such as 1-of-2 or 1-of-3.",
        "--oel LIMIT ...": "Give AIHA's exposure categories for this limit, which is written like "
        "--threshold and is its default.",
        "--times NUMBERS ...": "Give the share that survives past each, as in 365,730.",
        "--horizon FLOAT": "Give the restricted mean up to this time.",
        "--competing CODES": "The status's codes for competing causes, as in 2,3. Gives each "
        "cause's cumulative incidence at --times.",
        "--measure [hazard]": "Give effects as hazard ratios.",
        "--sensitivity": "Show how each limit moves with the prior.",
        "--dic": "Give the deviance information criterion.",
    },
    at={"callback": _read_rows},
    percentiles={"callback": _read_numbers},
    times={"callback": _read_numbers},
    competing={"callback": lambda _, __, text: text and [*map(str.strip, text.split(","))]},
)
OUTPUT = {
    "--out DIR": "Write the results into this folder.",
    "--overwrite": "Replace results that are already there.",
}
run_options = declared(
    {
        "--seed INTEGER": "Repeat a run exactly.",
        "--chains INTEGER": "The number of chains.  [default: 4]",
        "--draws INTEGER": "Draws for each chain.  [default: until converged]",
        "--burnin INTEGER": "Iterations to discard.",
        "--adapt INTEGER": "Iterations that tune the samplers.",
        "--thin INTEGER": "Keep every nth iteration.",
        "--cores INTEGER": "The number of cores to use.  [default: all]",
        "--max-iterations INTEGER": "When to give up on a chain.  [default: 100000]",
        **OUTPUT,
        "--json": "Print the results as JSON.",
    }
)


def taken_by(function: Callable[..., Any], options: Options) -> Options:
    """The options that are its arguments too. None stands for the default."""
    return {k: options[k] for k in signature(function).parameters if options.get(k) is not None}


def input_files(options: Options) -> list[Path]:
    """Those that the command reads, and so must not replace."""
    named = (options.get(name) for name in ("file", "thresholds", "model", "data"))
    return [*filter(None, named), *options.get("inits", ())]
