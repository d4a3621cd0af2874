"""What fit and run print and write."""

import json
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

    from jagsflow.results.fit import Fit

NOT_CONVERGED = 3


def prepare_folder(options: dict[str, Any]) -> None:
    """Refuse an unusable --out before any sampling."""
    from jagsflow.data.files import check_writable

    if options["out"]:
        check_writable(options["out"])


def finish(fit: "Fit", options: dict[str, Any]) -> None:
    if options["as_json"]:
        result = {"summary": as_mapping(fit.summary()), "converged": fit.converged}
        click.echo(json.dumps(result | {"notes": fit.notes, "seed": fit.run.settings.seed}))
    else:
        click.echo(fit)
    if options["out"]:
        fit.save(options["out"] / "fit.nc", options["overwrite"])
    if not fit.converged:
        click.get_current_context().exit(NOT_CONVERGED)


def as_mapping(table: "pd.DataFrame") -> dict[str, Any]:
    """JSON has no NaN or infinity: those become null."""
    finite = table.astype(object).where(table.abs() < float("inf"), None)
    return finite.to_dict(orient="index")
