"""The options that commands share, and what they stand for."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import option

from jagsflow.core.options import ModelOptions

if TYPE_CHECKING:
    import pandas as pd

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(path_type=Path)
MODEL = "family", "priors", "form", "missing", *ModelOptions.__annotations__


def together(*decorators: Decorator) -> Decorator:
    """As if they stood one under another."""
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def _read_priors(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    priors = {}
    for text in texts:
        name, tilde, prior = text.rpartition("~")
        if not tilde:
            raise click.BadParameter(f"write {text!r} as in BUGS: 'mu ~ dnorm(0, 0.01)'.")
        priors[name.strip()] = prior.strip()
    return priors


reading_options = together(
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."),
    option("--dayfirst/--monthfirst", default=None, help="How to read 03/04/2020."),
    option(
        "--encoding",
        metavar="NAME",
        help="The encoding of a file that is not UTF-8, such as cp1250.",
    ),
    option("--wqp", is_flag=True, help="FILE is a Water Quality Portal export."),
    option("--missing", type=click.Choice(["drop"]), help="Leave out blank responses."),
    option("--pool", is_flag=True, help="Fit several analytes, fractions or media as one."),
    option(
        "--prior",
        "priors",
        multiple=True,
        callback=_read_priors,
        metavar="'NAME ~ BUGS'",
        help="A prior, such as 'mu ~ dnorm(0, 0.01)'. May be repeated.",
    ),
)

table_options = together(
    click.argument("file", type=FILE), click.argument("formula"), reading_options
)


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


model_options = together(
    option(
        "--spread",
        default="auto",
        show_default=True,
        metavar="'~ TERMS'",
        help="Predictors of the log spread. With auto, a factor gets its own spreads where the "
        "data clearly show that they differ.",
    ),
    option(
        "--zeros",
        is_flag=False,
        flag_value="~ 1",
        callback=lambda _, __, text: text or False,
        metavar="['~ TERMS']",
        help="Allow for a share of true zeros, with these predictors.",
    ),
    option("--weights", metavar="COLUMN", help="A column that says how many rows each stands for."),
    option(
        "--truncated",
        callback=_read_truncation,
        metavar="LOWER,UPPER",
        help="Numbers or columns outside which no value could be in the data.",
    ),
)

_sampling_options = together(
    option("--seed", type=int, help="Repeat a run exactly."),
    option("--chains", type=int, help="The number of chains.  [default: 4]"),
    option("--draws", type=int, help="Draws for each chain.  [default: until converged]"),
    option("--burnin", type=int, help="Iterations to discard."),
    option("--adapt", type=int, help="Iterations that tune the samplers."),
    option("--thin", type=int, help="Keep every nth iteration."),
    option("--cores", type=int, help="The number of cores to use.  [default: all]"),
    option("--max-iterations", type=int, help="When to give up on a chain.  [default: 100000]"),
)

output_options = together(
    option("--out", type=FILE, metavar="DIR", help="Write the results into this folder."),
    option("--overwrite", is_flag=True, help="Replace results that are already there."),
)

_as_json = option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
run_options = together(_sampling_options, output_options, _as_json)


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
