"""`fit_each`: check, share out, save and report."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

from tqdm import tqdm

from jagsflow.batch.executors import Pool, open_pool
from jagsflow.batch.fits import Fits
from jagsflow.batch.folder import Folder, table_digest
from jagsflow.batch.groups import Groups, digest, name
from jagsflow.batch.outcome import FAILED, NOT_CONVERGED, OK, Recipe
from jagsflow.batch.thresholds import Thresholds, for_each_group
from jagsflow.codegen.forms import check_form
from jagsflow.core import errors, limits
from jagsflow.core.errors import JagsflowError, ModelError, count, listing
from jagsflow.core.files import locked
from jagsflow.core.options import BatchOptions, ModelOptions, ReportOptions, known_options, picked
from jagsflow.data.notation.units import read_threshold
from jagsflow.data.response import as_table
from jagsflow.jags.versions import versions
from jagsflow.model.request import Request
from jagsflow.report.folder import write_csv
from jagsflow.report.question import Question
from jagsflow.results.quantities import numbers
from jagsflow.results.subsets import given_table
from jagsflow.sampling.sampler import is_shown
from jagsflow.sampling.settings import Settings, usable_cores

_USUAL_DRAWS = 400  # for each chain, at which most small fits have converged


@known_options(Request, Settings, Question)
def fit_each(
    formula: str,
    data: Any,
    by: str | Sequence[str] | None = None,
    family: str | None = None,
    priors: Mapping[str, str] | None = None,
    form: str = "auto",
    missing: str | None = None,
    *,
    each: str | Sequence[str] | None = None,
    threshold: Thresholds = None,
    oel: Thresholds = None,
    executor: Any = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    keep_draws: bool = True,
    **options: Unpack[BatchOptions],
) -> Fits:
    """Fit `formula` apart to each group of rows, to each of several columns, or to both.

    A group that fails is reported, and the rest finish. The options that are not listed here are
    those of `fit` and of `Fit.report`.

    Args:
        formula: With `each`, it has `{}` where a column's name goes.
        data: A DataFrame or a mapping of columns.
        by: One column or several. Rows that agree in them are a group.
        each: The columns of results in a wide table.
        threshold: A number, a text such as "15 ug/L", a column that holds those, or a mapping from
            analytes to any of these. `oel` takes the same.
        executor: A `concurrent.futures` executor or a Dask `Client`. By default the fits run on
            `cores` processes. The results are the same on any.
        out: A folder in which each group is saved as it finishes. The same call resumes.
        overwrite: Whether another run's results in `out` may be replaced.
        keep_draws: Without `out`, whether the fits stay in memory, or only their tables.

    Example:
        ```python
        standards = {"Lead": "15 ug/L", "Zinc": "5 mg/L"}
        fits = jf.fit_each("{} ~ 1", wide, by="well", each=list(standards), threshold=standards)
        fits.verdicts()
        ```
    """
    settings, question = Settings.of(options), Question(**picked(ReportOptions, options))
    request = Request(formula, family, priors, missing, **picked(ModelOptions, options))
    check_form(form)
    question.check(request.distribution)
    groups = Groups(request, as_table(data), by, each)
    for key, given in ("threshold", threshold), ("oel", oel):
        if given is not None:
            values = for_each_group(given, groups.labels, groups.units, groups)
            for value in set(values):
                Question(**dict[str, Any]({key: value})).check(request.distribution)
            groups.standards[key] = values
    pack: Literal["file", "pickle", None] = "file" if out else "pickle" if keep_draws else None
    recipe = Recipe(groups.requests[0], form, question, settings, pack)
    _check_model(recipe, groups)
    with ExitStack() as stack:
        cores, folder = min(settings.cores or usable_cores(), len(groups)), None
        workers = stack.enter_context(closing(open_pool(executor, cores)))
        if out:
            stack.enter_context(locked(path := Path(out).absolute()))
            folder = Folder(path, replace(question, **dict[str, Any](groups.standards)), family)
            if folder.seed is not None and options.get("seed") is None:
                recipe = replace(recipe, settings=replace(settings, seed=folder.seed))
            folder.begin(_identity(formula, recipe, groups), overwrite)
        by_key = _gather(workers, recipe, groups, folder)
        paths = [folder.fit_path(labels) for labels in groups.labels] if folder else None
        fits = Fits(formula, recipe, groups.by, groups.labels, groups.standards, by_key, paths)
        if folder:
            for kind, found in fits.tables().items():
                folder.report(f"{kind}.csv", partial(write_csv, found))
            folder.report("overview.html", partial(fits.report, overwrite=True))
            folder.end()
    _warn(fits)
    return fits


def _check_model(recipe: Recipe, groups: Groups) -> None:
    """Refuse at once what suits no group, as with a misspelt prior, or will not fit in memory."""
    fault: JagsflowError | None = None
    for group in map(groups.take, range(len(groups))):
        spec = None
        try:
            recipe.question_for(group).check_model(spec := group.specify())
        except JagsflowError as error:
            if spec or isinstance(error, ModelError):  # anything else is the group's own
                fault = fault or error
            continue
        if spec.all_censored and (recipe.question.at is not None or recipe.question.contrasts):
            continue  # it has no terms to check those against
        if recipe.pack == "pickle":
            draws = recipe.settings.chains * (recipe.settings.draws or _USUAL_DRAWS)
            remedy = "Pass out= to keep the fits on disk, or keep_draws=False for the tables alone."
            limits.check_stored(len(groups) * draws * len(spec.priors), remedy)
        return
    if fault:
        raise fault


def _identity(formula: str, recipe: Recipe, groups: Groups) -> dict[str, Any]:
    """All that a saved result depends on."""
    asked = dict(vars(recipe.question))
    for key in ("percentiles", "times"):
        asked[key] = None if asked[key] is None else numbers(key, asked[key])
    if (at := asked["at"]) is not None:
        asked["at"] = table_digest(given_table(at))
    for key, values in groups.standards.items():
        texts = tuple(value if value is None else str(read_threshold(value)) for value in values)
        asked[key] = texts[0] if len(set(texts)) == 1 else digest(key, texts)
    settings = {k: v for k, v in vars(recipe.settings).items() if k not in ("cores", "progress")}
    return {
        "data": table_digest(groups.table),
        "formula": formula,
        "by": groups.by,
        "each": groups.each,
        "family": recipe.family,
        "priors": dict(recipe.request.priors or {}),
        "form": recipe.form,
        **{key: getattr(recipe.request, key) for key in ["missing", *ModelOptions.__annotations__]},
        **asked,
        **settings,
        "versions": versions(),
    }


def _gather(pool: Pool, recipe: Recipe, groups: Groups, folder: Folder | None) -> dict:
    """Each group's outcome, by its key: from the `folder` if it is there, or else fitted."""
    saved = map(folder.finished, groups.labels) if folder else ()
    found = {outcome.number: outcome for outcome in saved if outcome}
    left = set(range(len(groups))) - found.keys()
    hidden = not is_shown(recipe.settings)
    bar = tqdm(total=len(groups), initial=len(found), unit="group", leave=False, disable=hidden)
    with bar, closing(pool.fit_all(recipe, groups, left)) as finishing:
        for outcome in finishing:
            if folder and outcome.final:
                folder.save(groups.labels[outcome.number], outcome)
                outcome.fit = b""
            found[outcome.number] = outcome
            bar.update()
    return {key: found[number] for number, key in enumerate(groups.keys)}


def _warn(fits: Fits) -> None:
    size, plain = count(len(fits.outcomes), "group"), errors.JagsflowWarning
    for status, what, category in [
        (NOT_CONVERGED, "did not converge", errors.ConvergenceWarning),
        (FAILED, "could not be fitted", plain),
        (OK, "came with a caution", plain),
    ]:
        chosen = [o for o in fits.outcomes if o.status == status and (status != OK or o.cautions)]
        if names := [name(fits.labels[each.number]) for each in chosen]:
            text = f"{len(names):,} of {size} {what}: {listing(names, 5)}. The table says why."
            errors.warn(text, category)
