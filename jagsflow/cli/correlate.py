"""jagsflow correlate"""

from typing import Any

import click

from jagsflow.cli import options as shared
from jagsflow.cli.output import finish, held_warnings, prepare_folder
from jagsflow.core.options import SamplingOptions, picked

_OPTIONS = {
    "--family NAME": "lognormal correlates the logs, and normal the values themselves.",
    "--form NAME": "Or dinterval, marginal.",
}


@click.command()
@click.argument("file", type=shared.FILE)
@click.argument("variables", nargs=-1, required=True)
@shared.reading_options
@shared.declared(_OPTIONS, family={"default": "lognormal"}, form={"default": "auto"})
@shared.run_options
def correlate(**options: Any) -> None:
    """Correlate two or more VARIABLES of a FILE, each a column or "censored(x, left=x_nd)"."""
    import jagsflow as jf

    given = shared.arguments(options, "family", "form", "missing", "pool")
    given |= picked(SamplingOptions, options)
    prepare_folder(options, options["file"])
    with held_warnings() as held:
        result = jf.correlate(options["variables"], shared.read_file(options), **given)
    finish(result, options, held)
