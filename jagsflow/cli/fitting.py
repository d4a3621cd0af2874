"""The work of `jagsflow fit`: one fit, or with --by and --each one for each group."""

import re
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import click

import jagsflow as jf
from jagsflow.cli import output
from jagsflow.cli.options import Options, input_files, taken_by
from jagsflow.core.files import refuse_inputs
from jagsflow.data.notation.units import heading_unit
from jagsflow.fitting import fit_request
from jagsflow.formula.predictors import level_name
from jagsflow.model.request import Request
from jagsflow.model.specification import specify
from jagsflow.report.question import Question
from jagsflow.sampling.settings import Settings

_WEBEXPO_MODEL = re.compile(
    r".+~\s*(?:1|(?:1\s*\+\s*)?\(\s*1\s*\|\s*(?:(?P<worker>[\w.]+)|`(?P<quoted>[^`]+)`)\s*\))\s*"
)


def fit_file(options: Options) -> None:
    """`options` are the command's own."""
    if options["webexpo"] is not None:
        options |= _with_webexpo(options)
    listed = _read_standards(options["thresholds"]) if options["thresholds"] else []
    options["threshold"] = _limits("threshold", options["threshold"], listed)
    options["oel"] = _limits("oel", options["oel"], [])
    question = Question(**taken_by(Question, options))
    if options["by"] or options["each"]:
        return _fit_groups(options, question)
    if options["scheduler"]:
        raise click.UsageError("--scheduler shares out groups, so it needs --by or --each.")
    if any(isinstance(options[name], dict) for name in ("threshold", "oel")):
        raise click.UsageError("Limits by name are for many fits, so they need --by or --each.")
    return _fit_one(options, question)


def _fit_one(options: Options, question: Question) -> None:
    request, settings = Request(**taken_by(Request, options)), Settings.of(options)
    question.check(request.distribution)

    def work() -> jf.Fit:
        question.check_model(spec := specify(request, output.read_file(options)))
        return fit_request(request, spec, options["form"], settings)

    output.fit_and_show(work, options, question)


def _fit_groups(options: Options, question: Question) -> None:
    """Print every group's result. The exit status is 3 if any group has none."""
    from jagsflow.batch import executors, folder
    from jagsflow.batch.output.display import overview

    table, address = output.read_file(options), options["scheduler"]
    for option in "by", "each":
        names = ([t] if t in table else map(str.strip, t.split(",")) for t in options[option])
        options[option] = [*chain(*names)] or None
    if options["out"]:
        replaced = folder.Folder(options["out"], question, options["family"]).files()
        refuse_inputs(input_files(options), replaced)
    given = taken_by(jf.fit_each, options)
    cluster = executors.connected(address) if address else nullcontext()
    try:
        with output.jags_off_stdout(), cluster as executor:
            fits = jf.fit_each(data=table, executor=executor, keep_draws=False, **given)
    except KeyboardInterrupt:
        if options["out"]:
            click.echo("\nThe finished groups are saved. The same command resumes.", err=True)
        raise
    output.print_result(output.groups_as_json(fits) if options["json"] else overview(fits, None))
    if fits.failures:
        click.get_current_context().exit(output.NOT_CONVERGED)


def _with_webexpo(options: Options) -> Options:
    """The priors and exposure limit that --webexpo stands for. Those given outright win."""
    model = _WEBEXPO_MODEL.fullmatch(options["formula"])
    if not model:
        raise click.UsageError(
            "--webexpo is a prior for the lognormal models 'x ~ 1' and 'x ~ 1 + (1 | worker)'. "
            "For another model, state the priors with --prior."
        )
    oel = options["webexpo"]
    priors = jf.webexpo(oel, model["worker"] or model["quoted"]) | options["priors"]
    return {"priors": priors, "oel": options["oel"] or (repr(oel),)}


def _limits(flag: str, texts: tuple[str, ...], listed: list[tuple[str, Any]]) -> Any:
    """One limit, or a mapping from names. One given outright wins over the file's."""
    pairs = [text.rpartition("=") for text in texts]
    if len(texts) == 1 and not pairs[0][1] and not listed:
        return texts[0]
    named = {name.strip(): value.strip() for name, _, value in pairs}
    if "" in named or len(named) < len(pairs):
        raise click.UsageError(
            f"Give --{flag} once, or once for each name, as in --{flag} 'Lead=15 ug/L'."
        )
    return dict(listed) | named or None


def _read_standards(path: Path) -> list[tuple[str, Any]]:
    table = jf.read_table(path)
    if len(table.columns) not in (2, 3):
        raise jf.DataError(
            f"{path} must have two columns, the analyte and its limit, or a third for the unit."
        )
    found: dict[str, str] = {}
    cells = table.dropna(subset=table.columns[:2]).astype(object).fillna("")
    for name, limit, *unit in cells.itertuples(index=False):
        text = level_name(limit)
        bare = text[-1:].isdigit() and " " not in text
        text = f"{text} {''.join(map(str, unit)) or heading_unit(table.columns[1]) * bare}".strip()
        if found.setdefault(level_name(name), text) != text:
            raise jf.DataError(f"{path} has two limits for {name}. Keep one.")
    return list(found.items())
