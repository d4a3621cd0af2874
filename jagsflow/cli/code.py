"""jagsflow code"""

from typing import Any

import click

from jagsflow.cli import options as shared
from jagsflow.cli.output import print_result

_OPTIONS = {
    "--family NAME": "As for jagsflow fit, but not auto.",
    "--form NAME": "How the BUGS is written: dinterval as by hand, or marginal for speed.",
    "--seed INTEGER": "The seed of the initial values.",
    **shared.OUTPUT,
}


@click.command()
@click.argument("file", type=shared.FILE)
@click.argument("formula")
@shared.reading_options
@shared.model_options
@shared.declared(_OPTIONS, form={"default": "dinterval"}, seed={"type": click.IntRange(0)})
def code(**options: Any) -> None:
    """Print the BUGS model for FORMULA. With --out, also write its data and an rjags script."""
    import jagsflow as jf
    from jagsflow.core.files import check_writable, refuse_inputs
    from jagsflow.report.folder import result_files

    model = shared.arguments(options, *shared.MODEL)
    program = jf.build(options["formula"], shared.read_file(options), **model)
    if out := options["out"]:
        check_writable(out)
        written = [path for path in result_files(out) if path.suffix in {".bug", ".R"}]
        refuse_inputs([options["file"]], written)
        program.write(out, seed=options["seed"], overwrite=options["overwrite"])
    click.echo("\n".join([program.spec.censoring, *program.notes]), err=True)
    print_result(program.code.removesuffix("\n"))
