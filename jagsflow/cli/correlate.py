"""jagsflow correlate"""

from typing import Any

import click

from jagsflow.cli import options as shared
from jagsflow.cli.output import finish, held_warnings, prepare_folder
from jagsflow.core.options import SamplingOptions, picked


@click.command()
@click.argument("file", type=shared.FILE)
@click.argument("variables", nargs=-1, required=True)
@shared.reading_options
@click.option(
    "--family",
    default="lognormal",
    show_default=True,
    help="lognormal correlates the logs, and normal the values themselves.",
)
@click.option("--form", default="auto", show_default=True, help="Or dinterval, marginal.")
@shared.run_options
def correlate(**options: Any) -> None:
    """Correlate two or more VARIABLES of a FILE, each a column or "censored(x, left=x_nd)"."""
    import jagsflow as jf

    given = {name: options[name] for name in ("family", "priors", "form", "missing", "pool")}
    given |= picked(SamplingOptions, options)
    prepare_folder(options, options["file"])
    with held_warnings() as held:
        result = jf.correlate(options["variables"], shared.read_file(options), **given)
    finish(result, options, held)
