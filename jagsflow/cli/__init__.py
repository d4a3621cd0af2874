"""The command line. Commands import the library when they run, so that --help answers at once."""

import atexit
import gc
import warnings
from typing import Any

import click

from jagsflow import JagsflowError, __version__
from jagsflow.cli.commands import code, correlate, fit, run
from jagsflow.cli.doctor import doctor


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: click.echo(f"Warning: {text}", err=True)
            try:
                return super().invoke(context)
            except JagsflowError as error:
                message = str(error)
            except MemoryError:
                message = "Out of memory. Use fewer rows, draws or cores, or allow more memory."
        raise click.UsageError(message)  # with no context, so it shows no usage. Its status is 2


@click.group(cls=_Commands, commands=[fit, correlate, code, run, doctor])
@click.version_option(__version__, prog_name="jagsflow")
def main() -> None:
    """Bayesian analysis of censored data on JAGS.

    The exit status is 2 for bad input, and 3 if the chains did not converge. With --by or
    --each, 3 means that some group has no result.
    """
    # Python's sweeps of the libraries' objects, at import and at exit, outlast a small fit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
