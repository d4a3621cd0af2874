"""The options that commands share, and what they stand for."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(path_type=Path)
MODEL = "family", "priors", "form", "missing", "spread", "zeros", "weights", "truncated", "pool"
SAMPLING = ("seed", "chains", "draws", "burnin", "adapt", "thin", "cores", "max_iterations")


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _read_priors(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    priors = {}
    for text in texts:
        name, tilde, prior = text.rpartition("~")
        if not tilde:
            raise click.BadParameter(f"write {text!r} as in BUGS: 'mu ~ dnorm(0, 0.01)'.")
        priors[name.strip()] = prior.strip()
    return priors


reading_options = together(
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."),
    click.option("--dayfirst/--monthfirst", default=None, help="How to read 03/04/2020."),
    click.option(
        "--encoding",
        metavar="NAME",
        help="The encoding of a file that is not UTF-8, such as cp1250.",
    ),
    click.option("--wqp", is_flag=True, help="FILE is a Water Quality Portal export."),
    click.option("--missing", type=click.Choice(["drop"]), help="Leave out blank responses."),
    click.option("--pool", is_flag=True, help="Fit several analytes, fractions or media as one."),
    click.option(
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


def _read_zeros(_: click.Context, __: click.Parameter, text: str | None) -> bool | str:
    return text or False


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
    click.option(
        "--spread",
        default="auto",
        show_default=True,
        metavar="'~ TERMS'",
        help="Predictors of the log spread. With auto, a factor gets its own spreads where the "
        "data clearly show that they differ.",
    ),
    click.option(
        "--zeros",
        is_flag=False,
        flag_value="~ 1",
        callback=_read_zeros,
        metavar="['~ TERMS']",
        help="Allow for a share of true zeros, with these predictors.",
    ),
    click.option(
        "--weights", metavar="COLUMN", help="A column that says how many rows each stands for."
    ),
    click.option(
        "--truncated",
        callback=_read_truncation,
        metavar="LOWER,UPPER",
        help="Numbers or columns outside which no value could be in the data.",
    ),
)

sampling_options = together(
    click.option("--seed", type=int, help="Repeat a run exactly."),
    click.option("--chains", type=int, help="The number of chains.  [default: 4]"),
    click.option("--draws", type=int, help="Draws for each chain.  [default: until converged]"),
    click.option("--burnin", type=int, help="Iterations to discard."),
    click.option("--adapt", type=int, help="Iterations that tune the samplers."),
    click.option("--thin", type=int, help="Keep every nth iteration."),
    click.option("--cores", type=int, help="The number of cores to use.  [default: all]"),
    click.option(
        "--max-iterations", type=int, help="When to give up on a chain.  [default: 100000]"
    ),
)

output_options = together(
    click.option("--out", type=FILE, metavar="DIR", help="Write the results into this folder."),
    click.option("--overwrite", is_flag=True, help="Replace results that are already there."),
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")


def sampling(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in SAMPLING if options[name] is not None}


def read_file(options: dict[str, Any]) -> "pd.DataFrame":
    import jagsflow as jf

    reading = {name: options[name] for name in ("sheet", "decimal", "dayfirst", "encoding")}
    if not options["wqp"]:
        return jf.read_table(options["file"], **reading)
    from jagsflow.data.wqp import account

    table = jf.read_wqp(options["file"], **reading)
    click.echo("\n".join(account(table)), err=True)
    return table
