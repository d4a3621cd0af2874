"""The options that commands share, and what they stand for."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(path_type=Path)
SAMPLING = ("seed", "chains", "draws", "burnin", "adapt", "thin", "cores", "max_iterations")


def _together(*decorators: Decorator) -> Decorator:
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


table_options = _together(
    click.argument("file", type=FILE),
    click.argument("formula"),
    click.option("--sheet", help="The sheet of a workbook."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."),
    click.option("--dayfirst/--monthfirst", default=None, help="How to read 03/04/2020."),
    click.option("--encoding", help="That of a text file which is not UTF-8, such as cp1250."),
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

sampling_options = _together(
    click.option("--seed", type=int, help="Repeat a run exactly."),
    click.option("--chains", type=int, help="[default: 4]"),
    click.option("--draws", type=int, help="For each chain.  [default: until converged]"),
    click.option("--burnin", type=int, help="Iterations to discard."),
    click.option("--adapt", type=int, help="Iterations that tune the samplers."),
    click.option("--thin", type=int, help="Keep every nth iteration."),
    click.option("--cores", type=int, help="[default: all]"),
    click.option("--max-iterations", type=int, help="When to give up.  [default: 100000]"),
)

output_options = _together(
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
