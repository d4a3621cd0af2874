"""jagsflow code"""

from typing import Any

import click
from click import option

from jagsflow.cli.options import MODEL, model_options, output_options, read_file, table_options
from jagsflow.cli.output import print_result


@click.command()
@table_options
@model_options
@option("--family", help="As for jagsflow fit, but not auto.")
@option(
    "--form",
    default="dinterval",
    show_default=True,
    help="How the BUGS is written: dinterval as by hand, or marginal for speed.",
)
@option("--seed", type=click.IntRange(0), help="The seed of the initial values.")
@output_options
def code(**options: Any) -> None:
    """Print the BUGS model for FORMULA. With --out, also write its data and an rjags script."""
    import jagsflow as jf
    from jagsflow.core.files import check_writable, refuse_inputs
    from jagsflow.report.folder import result_files

    model = {name: options[name] for name in MODEL}
    program = jf.build(options["formula"], read_file(options), **model)
    if out := options["out"]:
        check_writable(out)
        written = [path for path in result_files(out) if path.suffix in {".bug", ".R"}]
        refuse_inputs([options["file"]], written)
        program.write(out, seed=options["seed"], overwrite=options["overwrite"])
    click.echo("\n".join([program.spec.censoring, *program.notes]), err=True)
    print_result(program.code.removesuffix("\n"))
