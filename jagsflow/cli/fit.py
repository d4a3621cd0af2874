"""jagsflow fit"""

import re
from typing import Any

import click

from jagsflow.cli.options import (
    MODEL,
    json_option,
    model_options,
    output_options,
    read_file,
    sampling,
    sampling_options,
    table_options,
)
from jagsflow.cli.output import finish, held_warnings, prepare_folder

_WEBEXPO_MODEL = re.compile(
    r".+~\s*(?:1|(?:1\s*\+\s*)?\(\s*1\s*\|\s*(?:(?P<worker>[\w.]+)|`(?P<quoted>[^`]+)`)\s*\))\s*"
)


@click.command()
@table_options
@model_options
@click.option(
    "--family",
    help="lognormal (the default), weibull (that for Surv), normal, exponential, loglogistic, "
    "gamma, student, poisson or negbinomial. auto averages over the positive ones.",
)
@click.option(
    "--threshold", help="A limit to compare with: a number in the data's units, or as in '15 ug/L'."
)
@click.option(
    "--webexpo",
    type=float,
    metavar="OEL",
    help="Use WebExpo's prior for this exposure limit, which is also the default threshold.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMNS",
    help="Fit each group of rows apart, as in analyte,site. May be repeated.",
)
@click.option("--scheduler", metavar="ADDRESS", help="With --by, the Dask cluster to fit on.")
@click.option("--form", default="auto", show_default=True, help="Or dinterval, marginal.")
@sampling_options
@output_options
@json_option
def fit(**options: Any) -> None:
    """Fit FORMULA, such as "conc ~ 1", to a CSV, TSV or xlsx FILE."""
    if options["webexpo"] is not None:
        options |= _with_webexpo(options)
    if options["by"]:
        from jagsflow.cli.each import fit_groups

        return fit_groups(options)
    if options["scheduler"]:
        raise click.UsageError("--scheduler shares out groups, so it needs --by.")
    return _fit_one(options)


def _fit_one(options: dict[str, Any]) -> None:
    import jagsflow as jf
    from jagsflow.model.request import Request
    from jagsflow.report.answer import Answer
    from jagsflow.report.question import Question
    from jagsflow.results.estimates import check_threshold
    from jagsflow.sampling.settings import Settings

    check_threshold(options["threshold"], Request.of(options).distribution)
    Settings.of(options)
    given = {name: options[name] for name in MODEL}
    prepare_folder(options, options["file"])
    with held_warnings() as held:
        result = jf.fit(options["formula"], read_file(options), **given | sampling(options))
    finish(result, options, held, Answer.of(result, Question(options["threshold"])))


def _with_webexpo(options: dict[str, Any]) -> dict[str, Any]:
    """The priors and threshold that --webexpo stands for. Those given outright win."""
    import jagsflow as jf

    model = _WEBEXPO_MODEL.fullmatch(options["formula"])
    if not model:
        raise click.UsageError(
            "--webexpo is a prior for the lognormal models 'x ~ 1' and 'x ~ 1 + (1 | worker)'. "
            "For another model, state the priors with --prior."
        )
    oel, threshold = options["webexpo"], options["threshold"]
    priors = jf.webexpo(oel, model["worker"] or model["quoted"]) | options["priors"]
    return {"priors": priors, "threshold": oel if threshold is None else threshold}
