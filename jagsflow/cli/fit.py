"""jagsflow fit"""

from typing import Any

import click

from jagsflow.cli.options import (
    json_option,
    output_options,
    read_file,
    sampling,
    sampling_options,
    table_options,
)
from jagsflow.cli.output import finish, prepare_folder


@click.command()
@table_options
@click.option(
    "--family",
    default="lognormal",
    show_default=True,
    help="Or normal, exponential, weibull, loglogistic, gamma; auto compares the positive ones.",
)
@click.option("--threshold", type=float, help="A limit to compare with, in the data's units.")
@click.option("--by", metavar="COLUMNS", help="Fit each group of rows apart, as in analyte,site.")
@click.option("--scheduler", metavar="ADDRESS", help="With --by, the Dask cluster to fit on.")
@click.option("--form", default="auto", show_default=True, help="Or dinterval, marginal.")
@sampling_options
@output_options
@json_option
def fit(**options: Any) -> None:
    """Fit FORMULA, such as "conc ~ 1", to a CSV, TSV or xlsx FILE."""
    import jagsflow as jf

    if options["by"]:
        from jagsflow.cli.each import fit_groups

        return fit_groups(options)
    if options["scheduler"]:
        raise click.UsageError("--scheduler shares out groups, so it needs --by.")
    prepare_folder(options)
    model = {name: options[name] for name in ("family", "priors", "form", "missing")}
    return finish(
        jf.fit(options["formula"], read_file(options), **model, **sampling(options)), options
    )
