"""jagsflow fit"""

import re
from typing import Any

import click

from jagsflow.cli import options as shared

_WEBEXPO_MODEL = re.compile(
    r".+~\s*(?:1|(?:1\s*\+\s*)?\(\s*1\s*\|\s*(?:(?P<worker>[\w.]+)|`(?P<quoted>[^`]+)`)\s*\))\s*"
)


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
    if options["webexpo"] is not None:
        options |= _with_webexpo(options)
    if options["by"] or options["each"]:
        from jagsflow.cli.each import fit_groups

        return fit_groups(options)
    if options["scheduler"]:
        raise click.UsageError("--scheduler shares out groups, so it needs --by or --each.")
    return _fit_one(options)


def _fit_one(options: dict[str, Any]) -> None:
    from jagsflow.cli.output import fit_and_show
    from jagsflow.fitted import Fit
    from jagsflow.fitting import fit_request
    from jagsflow.model.request import Request
    from jagsflow.model.specification import specify
    from jagsflow.report.question import Question
    from jagsflow.sampling.settings import Settings

    given = shared.asked(options)
    if any(isinstance(given[name], dict) for name in ("threshold", "oel")):
        raise click.UsageError("Limits by name are for many fits, so they need --by or --each.")
    model = shared.arguments(options, "formula", *shared.MODEL)
    form, request = model.pop("form"), Request(**model)
    question, settings = Question(**given), Settings.of(options)
    question.check(request.distribution)

    def work() -> Fit:
        question.check_model(spec := specify(request, shared.read_file(options)))
        return fit_request(request, spec, form, settings)

    fit_and_show(work, options, [options["file"]], question)


def _with_webexpo(options: dict[str, Any]) -> dict[str, Any]:
    """The priors and exposure limit that --webexpo stands for. Those given outright win."""
    import jagsflow as jf

    model = _WEBEXPO_MODEL.fullmatch(options["formula"])
    if not model:
        raise click.UsageError(
            "--webexpo is a prior for the lognormal models 'x ~ 1' and 'x ~ 1 + (1 | worker)'. "
            "For another model, state the priors with --prior."
        )
    oel = options["webexpo"]
    priors = jf.webexpo(oel, model["worker"] or model["quoted"]) | options["prior"]
    return {"prior": priors, "oel": options["oel"] or (repr(oel),)}
