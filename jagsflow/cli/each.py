"""jagsflow fit --by and --each"""

import json
from contextlib import nullcontext
from itertools import chain
from typing import Any

import click

from jagsflow.batch import Fits, fit_each
from jagsflow.batch.executors import connected
from jagsflow.batch.folder import Folder
from jagsflow.batch.output.display import overview
from jagsflow.cli.options import MODEL, arguments, asked, read_file
from jagsflow.cli.output import NOT_CONVERGED, for_json, jags_off_stdout, print_result
from jagsflow.core.files import refuse_inputs
from jagsflow.core.options import SamplingOptions, picked
from jagsflow.report.question import Question


def fit_groups(options: dict[str, Any]) -> None:
    """Print every group's result. The exit status is 3 if any group has none."""
    table, address = read_file(options), options["scheduler"]
    given = arguments(options, *MODEL, "out", "overwrite")
    given |= picked(SamplingOptions, options)
    given |= (question := asked(options))
    for option in "by", "each":
        texts = options[option]
        names = ([t] if t in table.columns else map(str.strip, t.split(",")) for t in texts)
        given[option] = [*chain(*names)] or None
    if options["out"]:
        folder = Folder(options["out"], Question(**question), options["family"])
        refuse_inputs(filter(None, [options["file"], options["thresholds"]]), folder.files())
    try:
        with jags_off_stdout(), connected(address) if address else nullcontext() as executor:
            fits = fit_each(options["formula"], table, executor=executor, keep_draws=False, **given)
    except KeyboardInterrupt:
        if options["out"]:
            click.echo("\nThe finished groups are saved. The same command resumes.", err=True)
        raise
    print_result(_as_json(fits) if options["json"] else overview(fits, most=None))
    if fits.failures:
        click.get_current_context().exit(NOT_CONVERGED)


def _as_json(fits: Fits) -> str:
    tables = fits.tables() | {"effects": fits.effects()}
    records = {k: for_json(each.reset_index()).to_dict("records") for k, each in tables.items()}
    return json.dumps({"by": fits.by, "seed": fits.seed} | records, default=str)
