"""The commands fit, correlate, code and run."""

from typing import Any

import click

import jagsflow as jf
from jagsflow.cli import options as shared

_EXAMPLES = """\b
Examples:
  jagsflow fit lab.csv "conc ~ 1" --threshold "10 ug/L" --out results
  jagsflow fit lab.csv "conc ~ date + zone" --at date=2024-06-01,zone=A --contrasts zone
  jagsflow fit background.csv "conc ~ 1" --future 4 --retest 1-of-2
  jagsflow fit shifts.csv "x ~ 1 + (1 | worker)" --webexpo 100
  jagsflow fit lung.csv "Surv(time, status) ~ sex" --measure hazard --times 365,730
  jagsflow fit wide.csv "{} ~ 1" --each Lead,Zinc --by well --thresholds standards.csv
"""
_MODEL = {
    "--family NAME": "The distribution: lognormal (the default), weibull, flexible, normal, "
    "exponential, loglogistic, gamma, student, poisson or negbinomial. Surv takes the weibull, or "
    "flexible if the data contradict that. auto averages over five positive ones.",
    "--form NAME": "How the BUGS is written: marginal for speed, or dinterval as by hand.",
    "--webexpo OEL": "Use WebExpo's prior for this exposure limit. It is also the default --oel.",
}
_MANY = {
    "--by COLUMNS ...": "Fit each group of rows apart, as in analyte,site. May be repeated.",
    "--each COLUMNS ...": "Fit each of these columns of a wide table apart, as in Lead,Zinc. "
    "FORMULA has {} where a column's name goes. Combines with --by.",
    "--scheduler ADDRESS": "With --by or --each, the Dask cluster to fit on.",
}
_CORRELATE = {
    "--family NAME": "lognormal correlates the logs, and normal the values themselves.",
    "--form NAME": "Or dinterval, marginal.",
}
_CODE = {
    "--family NAME": "As for jagsflow fit, but not auto.",
    "--form NAME": "How the BUGS is written: dinterval as by hand, or marginal for speed.",
    "--seed INTEGER": "The seed of the initial values.",
    **shared.OUTPUT,
}
_RUN = {
    "--data FILE": "An R dump, BUGS list, JSON, .rds or .RData file.",
    "--inits FILE ...": "One file, or one for each chain.",
    "--monitor NAMES ...": "Such as mu,b[2:3].",
    "--check/--no-check": "Check the censoring before sampling.",
    "--form [auto|written]": "The fastest equivalent program, or the text as given.",
    "--module NAME ...": "A JAGS module, such as glm.",
}


@click.command(epilog=_EXAMPLES)
@click.argument("file", type=shared.FILE)
@click.argument("formula")
@shared.reading_options
@shared.model_options
@shared.declared(_MODEL, form={"default": "auto"})
@shared.question_options
@shared.declared(_MANY)
@shared.run_options
def fit(**options: Any) -> None:
    """Fit FORMULA, such as "conc ~ 1", to a CSV, TSV or xlsx FILE, and print the answer.

    Results may be written as labs write them, such as <0.5 or ND. The output names the mean's
    upper limit UCL95, a percentile's UTL, and a prediction limit UPL.
    """
    from jagsflow.cli.fitting import fit_file

    fit_file(options)


@click.command()
@click.argument("file", type=shared.FILE)
@click.argument("variables", nargs=-1, required=True)
@shared.reading_options
@shared.declared(_CORRELATE, family={"default": "lognormal"}, form={"default": "auto"})
@shared.run_options
def correlate(**options: Any) -> None:
    """Correlate two or more VARIABLES of a FILE, each a column or "censored(x, left=x_nd)"."""
    from jagsflow.cli.output import fit_and_show, read_file

    given = shared.taken_by(jf.correlate, options)
    fit_and_show(lambda: jf.correlate(data=read_file(options), **given), options)


@click.command()
@click.argument("file", type=shared.FILE)
@click.argument("formula")
@shared.reading_options
@shared.model_options
@shared.declared(_CODE, form={"default": "dinterval"}, seed={"type": click.IntRange(0)})
def code(**options: Any) -> None:
    """Print the BUGS model for FORMULA. With --out, also write its data and an rjags script."""
    from jagsflow.cli.output import print_result, read_file
    from jagsflow.core.files import check_writable, refuse_inputs
    from jagsflow.report.folder import result_files

    program = jf.build(data=read_file(options), **shared.taken_by(jf.build, options))
    if out := options["out"]:
        check_writable(out)
        written = [path for path in result_files(out) if path.suffix in {".bug", ".R"}]
        refuse_inputs(shared.input_files(options), written)
        program.write(out, seed=options["seed"], overwrite=options["overwrite"])
    click.echo("\n".join([program.spec.censoring, *program.notes]), err=True)
    print_result(program.code.removesuffix("\n"))


@click.command()
@click.argument("model", type=shared.FILE)
@shared.declared(_RUN, check={"default": True}, form={"default": "auto"})
@shared.run_options
def run(**options: Any) -> None:
    """Run your own BUGS model."""
    from jagsflow.cli.output import fit_and_show
    from jagsflow.own.text import split_names

    def work() -> jf.Fit:
        given = shared.taken_by(jf.sample, options)
        starts = [jf.read_data(path) for path in options["inits"]]
        given["inits"] = starts[0] if len(starts) == 1 else starts or None
        given.setdefault("chains", len(starts) if len(starts) > 1 else None)
        given["data"] = options["data"] and jf.read_data(options["data"])
        given["monitor"] = split_names(",".join(options["monitor"])) or None
        return jf.sample(modules=split_names(",".join(options["module"])) or None, **given)

    fit_and_show(work, options)
