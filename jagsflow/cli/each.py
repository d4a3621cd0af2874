"""jagsflow fit --by and --each"""

import json
from contextlib import nullcontext
from typing import Any

import click
import numpy as np
import pandas as pd

from jagsflow.batch import Fits, fit_each
from jagsflow.batch.executors import connected
from jagsflow.batch.folder import Folder
from jagsflow.batch.output.display import as_text
from jagsflow.cli.options import MODEL, read_file, sampling
from jagsflow.cli.output import NOT_CONVERGED, jags_off_stdout, print_result
from jagsflow.cli.questions import asked
from jagsflow.core.files import refuse_inputs
from jagsflow.report.question import Question

_PASSED_ON = *MODEL, "out", "overwrite"


def fit_groups(options: dict[str, Any]) -> None:
    """Print every group's result. The exit status is 3 if any group has none."""
    table, address = read_file(options), options["scheduler"]
    columns = {
        option: [
            name
            for text in options[option]
            for name in ([text] if text in table.columns else map(str.strip, text.split(",")))
        ]
        or None
        for option in ("by", "each")
    }
    given = {name: options[name] for name in _PASSED_ON} | sampling(options)
    given |= columns | asked(options)
    if options["out"]:
        folder = Folder(options["out"], Question.of(given), options["family"])
        refuse_inputs(filter(None, [options["file"], options["thresholds"]]), folder.files())
    try:
        with jags_off_stdout(), connected(address) if address else nullcontext() as executor:
            fits = fit_each(options["formula"], table, executor=executor, keep_draws=False, **given)
    except KeyboardInterrupt:
        if options["out"]:
            click.echo("\nThe finished groups are saved. The same command resumes.", err=True)
        raise
    print_result(_as_json(fits) if options["as_json"] else as_text(fits, most=None))
    if fits.failures:
        click.get_current_context().exit(NOT_CONVERGED)


def _as_json(fits: Fits) -> str:
    tables = fits.tables() | {"effects": fits.effects()}
    records = {name: _records(table) for name, table in tables.items()}
    return json.dumps({"by": fits.by, "seed": fits.seed} | records, default=str)


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """JSON has no NaN or infinity: those become null."""
    flat = table.reset_index().astype(object)
    return flat.mask(flat.isna() | flat.isin([np.inf, -np.inf]), None).to_dict(orient="records")
