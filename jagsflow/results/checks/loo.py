"""How well a model predicts, from its pointwise log-likelihood: LOO and DIC."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax

from jagsflow.bugs.program import Pointwise
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, DataError, ModelError, count, name_rows
from jagsflow.core.weights import Weights, shared_runs, unit_weights, weighted_sd
from jagsflow.model.specification import Specification
from jagsflow.results.inference import Inference
from jagsflow.results.summary import Table

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDDataLOO

_FEWEST_DRAWS = 100  # with fewer, the tail that is smoothed has under 20
# A fit runs on for the sake of its upper limits. Scores, being averages, need far fewer draws.
_ENOUGH_DRAWS = 1600  # their simulation error is then about 0.03 * sqrt(effective parameters)
_MOST_TERMS = 2_000_000  # distinct rows times draws, up to twice which every draw is used
_INTEGRATED_COST = 30  # of a row with a censored predictor, in plain rows

_PRIOR_K, _PRIOR_WEIGHT = 0.5, 10  # the paper's weak prior on the shape


@dataclass(frozen=True, eq=False)
class Scores:
    """For each row, those of leaving out one of its copies."""

    labels: Any
    weights: Weights
    elpd: Floats
    pareto_k: Floats
    penalty: Floats
    draws: int
    model: str

    @classmethod
    def of(cls, fit: Inference) -> Self:
        """By Pareto-smoothed importance sampling."""
        (labels, distinct, blocks), draws = _pointwise(fit)
        if draws < _FEWEST_DRAWS:
            raise ModelError(
                f"loo needs at least {_FEWEST_DRAWS} draws. Sample more with extend()."
            )
        efficiency = min(1.0, float(np.nanmean(fit.run.diagnostics.ess_bulk)) / draws)
        elpd, k, penalty = np.vstack([_left_out(each, efficiency) for each in blocks])[distinct].T
        name = spec.family.name if (spec := fit.program.spec) else "model's"
        return cls(labels, _weights(fit, len(elpd)), elpd, k, penalty, draws, name)

    @property
    def total(self) -> float:
        """The expected log predictive density of all rows."""
        return float((self.weights * self.elpd).sum())

    @property
    def good_k(self) -> float:
        """The largest Pareto k at which so many draws can be trusted."""
        return min(1 - 1 / np.log10(self.draws), 0.7)

    @property
    def cautions(self) -> list[Caution]:
        """Of the rows whose k is over that."""
        if not len(shaky := np.flatnonzero(self.pareto_k > self.good_k)):
            return []
        rows = name_rows(dict.fromkeys(self.labels[k] for k in shaky))
        text = (
            f"The {self.model} fit leans so hard on {rows} "
            f"that its leave-one-out score is unreliable (Pareto k above {self.good_k:.2f}), and "
            "likely too good. Check those values, or try a family with a heavier tail."
        )
        return [Caution(text, "pareto")]

    def for_arviz(self, rows: Any) -> "ELPDDataLOO":
        """ArviZ's result, without its rows x draws weights. A row's `elpd_i` is all its copies'."""
        import xarray as xr
        from arviz_stats.utils import ELPDDataLOO

        size = int(self.weights.sum())
        return ELPDDataLOO(
            elpd=self.total,
            se=float(weighted_sd(self.elpd, self.weights) * size / np.sqrt(max(size - 1, 1))),
            p=float(self.weights @ self.penalty),
            n_samples=self.draws,
            n_data_points=size,
            scale="log",
            warning=bool((self.pareto_k > self.good_k).any()),
            good_k=self.good_k,
            elpd_i=xr.DataArray(self.weights * self.elpd, {"row": rows}, name="elpd_i"),
            pareto_k=xr.DataArray(self.pareto_k, {"row": rows}, name="pareto_k"),
            approx_posterior=False,
        )


def dic(fit: Inference) -> Table:
    """The penalty is half the deviance's variance (Gelman et al. 2004), as in R2jags."""
    (_, distinct, blocks), _ = _pointwise(fit, in_turn=True)
    counts, deviance, done = np.bincount(distinct, _weights(fit, len(distinct))), np.zeros(1), 0
    for block in blocks:
        deviance = deviance - 2 * counts[done : done + len(block)] @ block
        done += len(block)
    mean, penalty = deviance.mean(), deviance.var(ddof=min(1, len(deviance) - 1)) / 2
    keys, values = [("deviance",), ("pd",), ("dic",)], np.vstack([mean, penalty, mean + penalty])
    return Table(("figure",), keys, ["value"], values)


def differences(elpd: Floats, weights: Weights) -> tuple[Floats, Floats]:
    """From scores (row, model): each model's total less the first's, and its standard error."""
    gaps = elpd - elpd[:, :1]
    return weights @ gaps, np.sqrt(weights.sum()) * weighted_sd(gaps, weights)


def comparison(scores: Mapping[str, Scores]) -> pd.DataFrame:
    """ArviZ's table. It knows no weights, so the columns that need them are worked out here."""
    import arviz as az

    weights, places = shared_runs(*(each.weights for each in scores.values()))
    runs = {}
    for (name, each), at in zip(scores.items(), places, strict=True):
        rows = {field: getattr(each, field)[at] for field in ("elpd", "pareto_k", "penalty")}
        runs[name] = replace(each, weights=weights, **rows)
    results = {name: each.for_arviz(range(len(weights))) for name, each in runs.items()}
    table = az.compare(results, "pseudo-BMA", round_to="none")
    elpd = np.transpose([runs[name].elpd for name in table.index])
    behind, table["dse"] = differences(elpd, weights)
    table["weight"] = _stacked(elpd, weights)
    table["p_worse"] = np.where(behind, ndtr(-behind / (table["dse"] + 1e-12)), np.nan)
    return table


def _stacked(elpd: Floats, weights: Weights) -> Floats:
    """The mixture of the models that scores best (Yao et al. 2018)."""
    from scipy.optimize import LinearConstraint, minimize

    chances, models = softmax(elpd, axis=1), elpd.shape[1]
    # In units of the models' typical gap, so that the search ends alike for any total weight.
    shares = weights / (weights @ chances.var(axis=1) + 1e-12)

    def loss(mix: Floats) -> tuple[float, Floats]:
        mixed = np.maximum(models * chances @ mix, 1e-12)
        return -shares @ np.log(mixed), -models * (shares / mixed) @ chances

    start, whole = np.full(models, 1 / models), LinearConstraint(np.ones(models), 1, 1)
    return minimize(loss, start, jac=True, bounds=[(0, 1)] * models, constraints=whole).x


def _pointwise(fit: Inference, in_turn: bool = False) -> tuple[Pointwise, int]:
    """The log-likelihood and its number of draws, which are thinned where they are many."""
    run, step, chains = fit.run, 1, fit.run.settings.chains
    if spec := fit.program.spec:
        cost = len(spec.distinct_rows[0]) * (_INTEGRATED_COST if spec.design.censored else 1)
        step = max(1, chains * run.length // max(_MOST_TERMS // cost, _ENOUGH_DRAWS))
    return fit.log_likelihood(step, in_turn), chains * -(-run.length // step)


def _weights(fit: Inference, rows: int) -> Weights:
    return fit.program.spec.weights if fit.program.spec else unit_weights(rows)


def check_same_rows(fits: Mapping[str, Inference], scores: Mapping[str, Scores]) -> None:
    """Hand-written models can be checked only for their number of rows, from their `scores`."""
    (first, one), *others = fits.items()
    for name, other in others:
        sizes = [int(scores[each].weights.sum()) for each in (first, name)]
        difference = f"{count(sizes[0], 'row')} against {sizes[1]:,}" * (sizes[0] != sizes[1])
        if one.program.spec and other.program.spec:
            difference = _difference(one.program.spec, other.program.spec)
        if difference:
            raise DataError(
                f"{first!r} and {name!r} were fitted to different rows ({difference}), so their "
                "scores cannot be compared. Fit both to the same response and rows, first "
                "dropping any row that lacks one of the predictors."
            )


def _difference(one: Specification, other: Specification) -> str:
    if one.total_weight != other.total_weight:
        return f"{count(one.total_weight, 'row')} against {other.total_weight:,}"
    zeros = [s.family.support.on_logs and (s.response.upper == 0).any() for s in (one, other)]
    if one.family.support.discrete != other.family.support.discrete or zeros[0] != zeros[1]:
        return "one gives probabilities to values that the other gives densities"
    places = shared_runs(one.weights, other.weights)[1]
    first, second = one.response[places[0]], other.response[places[1]]
    # To a positive family, a lower bound of 0 is no bound.
    lows = [np.where(values.exact, 1, values.lower) for values in (first, second)]
    unbounded = (np.maximum(*lows) == 0) & (one.family.support != other.family.support)
    same = ((first.lower == second.lower) | unbounded) & (first.upper == second.upper)
    differing: np.ndarray = places[0][~same]
    rows = one.index[np.unique(one.kept[differing])]
    return "" if same.all() else f"the values differ in {name_rows(rows)}"


def _left_out(terms: Floats, efficiency: float) -> Floats:
    """From log-likelihoods (row, draw): each row's elpd, Pareto k and effective parameters.

    It is Pareto-smoothed importance sampling (Vehtari et al. 2024, JMLR 25:72), and gives ArviZ's
    figures. ArviZ takes the rows one by one, which costs ten times as much.
    """
    draws = terms.shape[1]
    tail = int(3 * np.sqrt(draws / efficiency)) if draws * efficiency > 225 else draws // 5
    ordered = np.sort(terms, axis=1)
    least, most = ordered[:, :1], ordered[:, -1:]
    with np.errstate(all="ignore"):
        within = np.log(np.exp(ordered - most).mean(axis=1)) + most[:, 0]
        ratios = np.exp(least - ordered)  # the importance ratios, from 1 down
        cutoff, largest = ratios[:, tail : tail + 1], ratios[:, tail - 1 :: -1]
        k, scale = _generalised_pareto(largest - cutoff)
        logs = np.log1p(-(np.arange(tail) + 0.5) / tail)
        smoothed = np.minimum(cutoff + scale * np.expm1(-k * logs) / k, 1)
        smoothed = np.where(np.isfinite(k), smoothed, largest)
        # A ratio is 1 over the likelihood, so outside the tail their product is constant.
        gains = np.exp(np.log(smoothed) + (ordered[:, tail - 1 :: -1] - least)).sum(axis=1)
        total = smoothed.sum(axis=1) + ratios[:, tail:].sum(axis=1)
        elpd = least[:, 0] + np.log((draws - tail + gains) / total)
    flat = (most - least)[:, 0] < 1e-6  # as under a very high limit, where there is no tail
    k = np.where(flat, 0, np.where(np.isnan(k[:, 0]), np.inf, k[:, 0]))
    return np.column_stack([np.where(flat, within, elpd), k, np.where(flat, 0, within - elpd)])


def _generalised_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """The shape and scale for each ascending row (Zhang and Stephens 2009); NaN if stuck."""
    size = excess.shape[1]
    points, quartile = 30 + int(np.sqrt(size)), excess[:, [int(size / 4 + 0.5) - 1]]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.column_stack([np.log(1 - each[:, None] * excess).mean(axis=1) for each in grid.T])
    weights = softmax(size * (np.log(-grid / shapes) - shapes - 1), axis=1)
    theta = np.where(quartile > excess[:, :1], (grid * weights).sum(axis=1, keepdims=True), np.nan)
    k = np.log1p(-theta * excess).mean(axis=1, keepdims=True)
    return (size * k + _PRIOR_WEIGHT * _PRIOR_K) / (size + _PRIOR_WEIGHT), -k / theta
