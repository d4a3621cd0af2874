"""`fit_each`: check, share out, save and report."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from jagsflow.batch import display
from jagsflow.batch.dispatch import fit_all
from jagsflow.batch.executors import Pool, open_pool
from jagsflow.batch.fits import Fits
from jagsflow.batch.folder import Folder, table_digest
from jagsflow.batch.groups import Groups
from jagsflow.batch.outcome import FAILED, NOT_CONVERGED, OK, Outcome
from jagsflow.batch.task import Recipe
from jagsflow.codegen.forms import check_form
from jagsflow.core import limits
from jagsflow.core.checks import known_options
from jagsflow.core.errors import (
    ConvergenceWarning,
    DataError,
    JagsflowWarning,
    ModelError,
    count,
    listing,
    warn,
)
from jagsflow.data.notation.units import read_threshold, unit_key
from jagsflow.data.response import as_table
from jagsflow.jags.versions import versions
from jagsflow.model.request import Limit, Request
from jagsflow.results.estimates import check_threshold
from jagsflow.sampling.parallel import usable_cores
from jagsflow.sampling.progress import is_shown
from jagsflow.sampling.settings import MAX_ITERATIONS, Settings
from jagsflow.storage.csv import write_csv

_MODEL_OPTIONS = "missing", "spread", "zeros", "weights", "truncated", "pool"
_USUAL_DRAWS = 400  # for each chain


@known_options()
def fit_each(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    family: str | None = None,
    priors: Mapping[str, str] | None = None,
    form: str = "auto",
    missing: str | None = None,
    *,
    spread: str = "auto",
    zeros: bool | str = False,
    weights: str | None = None,
    truncated: tuple[Limit, Limit] | None = None,
    pool: bool = False,
    threshold: float | str | None = None,
    executor: Any = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    keep_draws: bool = True,
    seed: int | None = None,
    chains: int = 4,
    draws: int | None = None,
    burnin: int | None = None,
    adapt: int | None = None,
    thin: int = 1,
    max_iterations: int = MAX_ITERATIONS,
    cores: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """Fit `formula` apart to each group of rows that agree in the columns `by`.

    A group that fails is reported, and the rest finish. The fits run on `cores` processes (all,
    by default), or on `executor`: a `concurrent.futures` executor or a Dask `Client`. The results
    are the same on any. With `out`, each group is saved in that folder as it finishes, and the
    same call resumes. `overwrite` lets another run's results there be replaced. Without `out`,
    the fits stay in memory, or with `keep_draws=False` only their tables. `threshold` is as for
    `Fit.estimates`, and the other arguments as for `fit`.
    """
    arguments = dict(locals())
    settings, request, table = Settings.of(arguments), Request.of(arguments), as_table(data)
    check_form(form)
    check_threshold(threshold, request.distribution)
    groups = Groups(request, table, by)
    pack: Literal["file", "pickle", None] = "file" if out else "pickle" if keep_draws else None
    recipe = Recipe(request, form, threshold, settings, pack)
    _check_model(recipe, groups)
    _check_units(threshold, groups)

    folder = Folder(Path(out).absolute()) if out else None
    if folder and folder.seed is not None and seed is None:
        recipe = replace(recipe, settings=replace(settings, seed=folder.seed))
    with closing(
        open_pool(executor, min(settings.cores or usable_cores(), len(groups)))
    ) as workers:
        if folder:
            folder.begin(_identity(recipe, table, groups.by), overwrite)
        outcomes = _gather(workers, recipe, groups, folder)
    paths = [folder.fit_path(labels) for labels in groups.labels] if folder else None
    fits = Fits(recipe, groups, outcomes, paths)
    if folder:
        folder.report("groups.csv", lambda path: write_csv(fits.table(), path))
        folder.report("estimates.csv", lambda path: write_csv(fits.estimates(), path))
        if len(effects := fits.effects()):
            folder.report("effects.csv", lambda path: write_csv(effects, path))
        folder.report("summary.csv", lambda path: write_csv(fits.summary(), path))
        folder.report("overview.html", fits.report)
    _warn(fits)
    return fits


def _check_model(recipe: Recipe, groups: Groups) -> None:
    """Refuse at once a model that suits no group, as with a misspelt prior, or will not fit."""
    fault = None
    for number in range(len(groups)):
        try:
            spec = recipe.specify(recipe.request, groups.take(number))
        except DataError:
            continue
        except ModelError as error:
            fault = fault or error
            continue
        if recipe.pack == "pickle":
            draws = recipe.settings.chains * (recipe.settings.draws or _USUAL_DRAWS)
            limits.check_stored(
                len(groups) * draws * len(spec.priors),
                "Pass out= to keep the fits on disk, or keep_draws=False for the tables alone.",
            )
        return
    if fault:
        raise fault


def _check_units(threshold: float | str | None, groups: Groups) -> None:
    """One bare number cannot serve groups in several units."""
    if threshold is not None and (given := read_threshold(threshold)).unit is None:
        units = {unit_key(unit): unit for unit in groups.units}
        if len(units) > 1:
            raise ModelError(
                f"The groups differ in unit ({listing(units.values())}), so a threshold of {given} "
                f'could be in any of them. Give its unit, as in "{given} {groups.units[0]}".'
            )


def _identity(recipe: Recipe, table: pd.DataFrame, by: list[str]) -> dict[str, Any]:
    """All that a saved result depends on."""
    settings = asdict(recipe.settings)
    del settings["cores"], settings["progress"]
    return {
        "data": table_digest(table),
        "formula": recipe.request.formula,
        "by": by,
        "family": recipe.request.family or recipe.request.distribution.name,
        "priors": dict(recipe.request.priors or {}),
        "form": recipe.form,
        **{name: getattr(recipe.request, name) for name in _MODEL_OPTIONS},
        "threshold": recipe.threshold,
        **settings,
        "versions": versions(),
    }


def _gather(pool: Pool, recipe: Recipe, groups: Groups, folder: Folder | None) -> list[Outcome]:
    from tqdm import tqdm

    saved = map(folder.finished, groups.labels) if folder else ()
    found = {outcome.number: outcome for outcome in saved if outcome}
    left = [number for number in range(len(groups)) if number not in found]
    shown = is_shown(recipe.settings)
    with (
        tqdm(
            total=len(groups), initial=len(found), unit="group", leave=False, disable=not shown
        ) as bar,
        closing(fit_all(pool, recipe, groups, left)) as finishing,
    ):
        for outcome in finishing:
            if folder and outcome.final:
                folder.save(groups.labels[outcome.number], outcome)
                outcome.fit = b""
            found[outcome.number] = outcome
            bar.update()
    return [found[number] for number in range(len(groups))]


def _warn(fits: Fits) -> None:
    for what, category, chosen in [
        ("did not converge", ConvergenceWarning, lambda each: each.status == NOT_CONVERGED),
        ("could not be fitted", JagsflowWarning, lambda each: each.status == FAILED),
        ("came with a caution", JagsflowWarning, lambda each: each.status == OK and each.cautions),
    ]:
        if names := [display.name(fits.labels[o.number]) for o in filter(chosen, fits.outcomes)]:
            warn(
                f"{len(names):,} of {count(len(fits.outcomes), 'group')} {what}: "
                f"{listing(names, 5)}. The table says why.",
                category,
            )
