"""The options that commands share, and what they stand for."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jagsflow.core.options import ModelOptions

if TYPE_CHECKING:
    import pandas as pd

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(path_type=Path)
_WORDS = re.compile(r"\[([a-z0-9.,|]+)\]")
_TYPES = {"INTEGER": int, "FLOAT": float, "OEL": float, "FILE": FILE, "DIR": FILE}
MODEL = "family", "form", "missing", *ModelOptions.__annotations__


def declared(helps: dict[str, str], **more: dict[str, Any]) -> Decorator:
    """Options as --help lists them, each with its help.

    "--flag" is a switch. "--flag VALUE" takes a value, of the type that `_TYPES` gives its name or
    else as text, and "--flag [a|b]" one of those words. With " ..." after it, it may be repeated.
    `more` has any further arguments of `click.option`, by the option's name.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for usage, text in reversed(helps.items()):
            flag, _, value = usage.removesuffix(" ...").partition(" ")
            words = _WORDS.fullmatch(value)
            kind = click.Choice(words[1].split("|")) if words else _TYPES.get(value)
            own: dict[str, Any] = {"type": kind} if value else {"is_flag": True}
            own |= {"metavar": value or None, "help": text}
            own |= {"multiple": usage.endswith(" ..."), **more.get(flag[2:].partition("/")[0], {})}
            command = click.option(flag, show_default=bool(own.get("default")), **own)(command)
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
    prior={"callback": _read_priors},
)
model_options = declared(
    {
        "--spread '~ TERMS'": "Predictors of the log spread. With auto, a factor's level gets "
        "its own where it looks wider than the others. '~ 1' keeps one.",
        "--components [auto|1|2]": "The number of populations. With auto, a second and higher one "
        "counts as far as the data show it.",
        "--zeros ['~ TERMS']": "Allow for a share of true zeros, with these predictors.",
        "--weights COLUMN": "A column that says how many rows each stands for.",
        "--truncated LOWER,UPPER": "Numbers or columns outside which no value could be in the "
        "data.",
    },
    spread={"default": "auto"},
    components={"default": "auto", "callback": lambda _, __, n: int(n) if n.isdigit() else n},
    zeros={"is_flag": False, "flag_value": "~ 1", "callback": lambda _, __, text: text or False},
    truncated={"callback": _read_truncation},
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


def arguments(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """The priors and these options, as the library's keywords."""
    return {"priors": options["prior"], **{name: options[name] for name in names}}


def read_file(options: dict[str, Any]) -> "pd.DataFrame":
    """The table in FILE, read as the options say."""
    import jagsflow as jf

    reading = {name: options[name] for name in ("sheet", "decimal", "dayfirst", "encoding")}
    if not options["wqp"]:
        return jf.read_table(options["file"], **reading)
    from jagsflow.data.wqp import account

    table = jf.read_wqp(options["file"], **reading)
    click.echo("\n".join(account(table)), err=True)
    return table
