"""jagsflow correlate"""

from typing import Any

import click

from jagsflow.cli.options import (
    FILE,
    json_option,
    output_options,
    read_file,
    reading_options,
    sampling,
    sampling_options,
)
from jagsflow.cli.output import finish, held_warnings, prepare_folder


@click.command()
@click.argument("file", type=FILE)
@click.argument("variables", nargs=-1, required=True)
@reading_options
@click.option(
    "--family",
    default="lognormal",
    show_default=True,
    help="lognormal correlates the logs, and normal the values themselves.",
)
@click.option("--form", default="auto", show_default=True, help="Or dinterval, marginal.")
@sampling_options
@output_options
@json_option
def correlate(**options: Any) -> None:
    """Correlate two or more VARIABLES of a FILE, each a column or "censored(x, left=x_nd)"."""
    import jagsflow as jf

    given = {name: options[name] for name in ("family", "priors", "form", "missing", "pool")}
    prepare_folder(options, options["file"])
    with held_warnings() as held:
        result = jf.correlate(options["variables"], read_file(options), **given | sampling(options))
    finish(result, options, held)
