"""What users call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast

import pandas as pd

from jagsflow.bugs.program import Program
from jagsflow.codegen.forms import Form, check_form, write_program
from jagsflow.core.errors import ModelError
from jagsflow.core.options import (
    FitOptions,
    ModelOptions,
    Numbers,
    SamplingOptions,
    known_options,
    picked,
)
from jagsflow.families.catalogue import FamilyName
from jagsflow.fitted import Fit
from jagsflow.fitting import fit_program, fit_request, likeliest_program
from jagsflow.laplace.mle import MLE, maximise
from jagsflow.model.correlation import Correlation
from jagsflow.model.request import Request
from jagsflow.model.specification import specify
from jagsflow.results.checks.loo import Scores, check_same_rows, comparison
from jagsflow.results.checks.sensitivity import prior_cautions
from jagsflow.results.summary import LEVEL
from jagsflow.results.tables import incidence as competing
from jagsflow.sampling.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Data = pd.DataFrame | Mapping[str, Any]

_AFTERWARDS = "Give it to the fit's estimates or report."


@known_options(Request, Settings, by="Use fit_each.", threshold=_AFTERWARDS)
def fit(
    formula: str,
    data: Data,
    family: FamilyName | Literal["auto"] | None = None,
    priors: Mapping[str, str] | None = None,
    form: Form = "auto",
    missing: Literal["drop"] | None = None,
    **options: Unpack[FitOptions],
) -> Fit:
    """Fit a formula to censored data, and sample until it has converged.

    Row i has a value from the family, with the linear predictor eta = x[i] @ beta plus its
    groups' normal effects. A measured row contributes its density, and a censored one the
    probability of its bounds. No value is substituted.

    Args:
        formula: As in R, such as `"censored(conc, left=nd) ~ depth + (1 | well)"`.
        data: A DataFrame or a mapping of columns.
        family: By default the lognormal, or for `Surv()` the Weibull, which turns "flexible" if
            the data contradict it. "auto" averages five positive families, by how well each
            predicts.
        priors: BUGS text by parameter, such as `{"sigma": "dlnorm(0, 1)"}`. The defaults follow
            the data's scale.
        form: How the BUGS is written: "marginal" for speed, or "dinterval" as by hand.
        missing: "drop" leaves out rows whose response is blank.

    Keyword Args:
        spread: Predictors of the log spread, such as "~ zone". With "auto", a factor's level gets
            its own where it looks wider than the others, or is clearly narrower. "~ 1" keeps one.
            For the flexible family, predictors of the whole baseline.
        components: 2 adds a second, higher population, such as hot spots. "auto" weighs one
            against two by their evidence, and every figure is their average.
        smooth: With "auto", a date becomes `s(date)` where the data show a bend. False never.
        serial: A date or number along which the rows are correlated, with any column that tells
            series apart, as in "date | well". "auto" looks along a date in the formula.
        zeros: Whether a share of the values are true zeros, or its predictors, as in "~ zone".
        cure: Whether a share never have the event, or its predictors, as in "~ arm".
        weights: A column that says how many rows each stands for.
        truncated: The limits outside which a value could not have been in the data. Each is a
            number, a column or None.
        pool: Whether several analytes, fractions or media are meant to be in one fit.
        seed: Repeats a run exactly. By default one is drawn, and printed with the fit.
        chains: The number of chains.
        draws: For each chain. By default, until R-hat is at most 1.01, every ESS is at least
            1,000, and the upper limits are precise.
        burnin: Iterations to discard.
        adapt: Iterations that tune JAGS's samplers.
        thin: Keep every nth iteration.
        max_iterations: When to give up on convergence, for each chain.
        cores: By default all, up to one for each chain.
        progress: Whether to show a bar. By default, on a terminal.

    Example:
        ```python
        fit = jf.fit("conc ~ 1", {"conc": ["<1", "2.4", "5.1", "<1", "1.7", "12"]})
        fit.estimates(threshold=10)
        ```
    """
    settings = Settings.of(options)
    request = Request(formula, family, priors, missing, **picked(ModelOptions, options))
    return _announced(fit_request(request, specify(request, data), form, settings))


@known_options(Request)
def build(
    formula: str,
    data: Data,
    family: FamilyName | None = None,
    priors: Mapping[str, str] | None = None,
    form: Form = "dinterval",
    missing: Literal["drop"] | None = None,
    **options: Unpack[ModelOptions],
) -> Program:
    """Write the BUGS code, data and initial values for a formula, without sampling.

    The arguments are those of `fit`. The default form is the one to read and edit. There is one
    program, so each "auto" takes its likelier choice.

    Example:
        ```python
        program = jf.build("conc ~ zone", data)
        print(program.code)
        program.write("for-rjags")
        ```
    """
    request = Request(formula, family, priors, missing, **options)
    return likeliest_program(request, specify(request.of_one_family(), data), form)


@known_options(Settings, by="Call correlate for each group of rows.")
def correlate(
    variables: Sequence[str],
    data: Data,
    family: Literal["lognormal", "normal"] = "lognormal",
    priors: Mapping[str, str] | None = None,
    form: Form = "auto",
    missing: Literal["drop"] | None = None,
    *,
    pool: bool = False,
    **options: Unpack[SamplingOptions],
) -> Fit:
    """Correlate censored variables, as one multivariate normal. No value is substituted.

    The summary has `cor[a, b]` for each pair, and each variable's `mu_a` and `sigma_a`. The other
    arguments are those of `fit`.

    Args:
        variables: Two or more, each written as a formula's response is.
        data: A DataFrame or a mapping of columns.
        family: "lognormal" correlates the logs, and "normal" the values themselves.

    Example:
        ```python
        jf.correlate(["censored(liver, left=liver_nd)", "blood"], data).summary()
        ```
    """
    settings = Settings.of(options)
    check_form(form)
    correlation = Correlation.of(variables, data, family, priors, missing, pool)
    return _announced(fit_program(write_program(correlation, form), settings))


@known_options(Settings)
def sample(
    model: Program | str | PathLike[str],
    data: Data | None = None,
    inits: Any = None,
    monitor: str | Sequence[str] | None = None,
    *,
    form: Literal["auto", "written"] = "auto",
    modules: str | Sequence[str] | None = None,
    check: bool = True,
    **options: Unpack[SamplingOptions],
) -> Fit:
    """Run a `Program`, BUGS text or a model file in JAGS.

    `seed` and the options after it are those of `fit`.

    Args:
        model: A `Program` from `build`, or your own model as text or a path.
        data: The model's arrays by name, with NaN or None for NA.
        inits: A mapping, one for each chain, or a function that gives one. By default they are
            found.
        monitor: The nodes to keep, such as `["mu", "b[2:3]"]`. By default, the parameters.
        form: "auto" runs the fastest equivalent of your own model: as written, with JAGS's glm
            module, or rewritten with its censored values integrated out. "written" runs the text
            as given.
        modules: The JAGS modules to load, such as `["glm"]`.
        check: Whether to check a hand-written model's censoring before sampling.

    Example:
        ```python
        fit = jf.sample("model.bug", jf.read_data("data.R"), monitor=["mu", "sigma"])
        ```
    """
    settings = Settings.of(options)
    unchanged = all(each is None for each in (data, inits, monitor, modules))
    if isinstance(model, Program) and unchanged and (model.spec or form == "auto"):
        program = model
    else:
        from jagsflow.own.model import prepare

        program = prepare(
            model,
            data,
            inits,
            monitor,
            chains=settings.chains,
            seed=settings.seed,
            check=check,
            form=form,
            modules=modules,
            settings=settings,
        )
    if program.form == "rewritten":  # adaptation would spoil its block update
        settings = replace(settings, adapt=0)
    return _announced(fit_program(program, settings))


@known_options(partial(Request, spread="~ 1", components=1, smooth=False, serial=False))
def mle(
    formula: str | Sequence[str],
    data: Data,
    family: FamilyName | None = None,
    missing: Literal["drop"] | None = None,
    **options: Unpack[ModelOptions],
) -> MLE:
    """The maximum-likelihood fit of fixed effects, with `.loglik` and `.summary()`.

    It needs no prior and no sampler, so it serves as a check. The arguments are those of `fit`.
    A list of variables in place of the formula gives their correlations, as in `correlate`.

    Example:
        ```python
        jf.mle("Surv(time, status) ~ age + sex", lung).summary()  # as survreg
        ```
    """
    request: ModelOptions = {"spread": "~ 1", "components": 1, **options}
    if isinstance(formula, list | tuple):
        pool = request.pop("pool", False)
        shape = request.pop("spread"), request.pop("components")
        if shape != ("~ 1", 1) or any(request.values()):
            raise ModelError(
                "Correlations take none of the options of a formula, such as spread= or weights=."
            )
        return maximise(Correlation.of(formula, data, family, None, missing, pool))
    if request["spread"] == "auto":
        raise ModelError(
            "mle does not choose the spread's terms. Name them, as in spread='~ zone'."
        )
    if request["components"] == "auto":
        raise ModelError("mle does not weigh one population against two. Give components=1 or 2.")
    model = Request(cast(str, formula), family, None, missing, **request)
    return maximise(specify(model.of_one_family(), data))


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Rank fits of the same rows by how well they predict a row left out: ArviZ's LOO table.

    A higher `elpd` is better. An `elpd_diff` under 4, or under twice its `dse`, settles little.

    Example:
        ```python
        jf.compare({name: jf.fit("conc ~ 1", data, name) for name in ["lognormal", "gamma"]})
        ```
    """
    if not isinstance(fits, Mapping) or not all(isinstance(f, Fit) for f in fits.values()):
        raise ModelError("compare takes names and fits, as in {'gamma': fit1, 'weibull': fit2}.")
    if len(fits) < 2:
        raise ModelError("compare needs at least two fits. For one, use its loo().")
    scores = {name: Scores.of(each) for name, each in fits.items()}
    check_same_rows(fits, scores)
    for name, each in fits.items():
        each._warn(scores[name].cautions)
    return comparison(scores)


def incidence(
    fits: Mapping[str, Fit], times: Numbers, at: Data | None = None, level: float = LEVEL
) -> pd.DataFrame:
    """The cumulative incidence of each competing cause: the share who have had it first.

    One minus a cause's `survival` is the risk if the other causes were removed, which is higher.
    The index is the cause and the time. With predictors, blocks come first, as for `Fit.survival`.

    Args:
        fits: A fit for each cause, of the same rows. In each, the other causes count as censored.
        times: One or several.
        at: Rows of predictors.
        level: Of the intervals.

    Example:
        ```python
        fits = {k: jf.fit(f"Surv(time, cause == '{k}') ~ arm", data) for k in ["relapse", "death"]}
        jf.incidence(fits, [365, 730])
        ```
    """
    table = competing.incidence(fits, times, at, level)
    return next(iter(fits.values()))._frame(table)


def plot_incidence(
    fits: Mapping[str, Fit], at: Data | None = None, level: float = LEVEL
) -> "Figure":
    """The curves of `incidence`, over Aalen and Johansen's steps, which assume no family."""
    from jagsflow.report.plots.curves import incidence_curves

    return incidence_curves(fits, at, level)


def load(path: str | PathLike[str]) -> Fit:
    """Open a saved fit, from this release or any earlier one.

    It can do all that the fit could: give any table or plot, and sample on with `extend`. Nothing
    in the file is unpickled.

    Args:
        path: A file written by `Fit.save`, the `fit.nc` of a folder of results, or a group's file
            from `fit_each`.

    Raises:
        DataError: If the file is missing, damaged, of another kind, or from a later release.

    Example:
        ```python
        jf.load("results/fit.nc").verdicts("15 ug/L")
        ```
    """
    from jagsflow.storage import netcdf

    fields, stored = netcdf.load(Path(path))
    loaded = Fit(**fields)
    if "observed_data" in stored:  # a batch's files leave the data to be rebuilt
        vars(loaded)["_stored"] = stored
    return loaded


def _announced(result: Fit) -> Fit:
    """Warn of what is known without working out the estimates."""
    result._warn([*result.program.notes, *prior_cautions(result)])
    return result
