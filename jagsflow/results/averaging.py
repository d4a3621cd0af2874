"""Several fits of the same rows as one: each draw is that of one model, picked by its share.

A variable takes its draw from the picked model. Where that model lacks it, it keeps a draw of the
weightiest model that has it (Carlin and Chib 1995, JRSS B 57:473), so its summary is conditional
on those models. The exception is `high_share`, which with one population is 0.

For family="auto" the shares follow how well each predicts left-out rows. Choosing one would ignore
the doubt about the family, which is most of the doubt about a mean.

One population and two are weighed by their Bayes factor, from the draws of both.
It is bridge sampling (Bennett 1976; Meng and Wong 1996, Statistica Sinica 6:831). The smaller model
is given the larger one's extra parameters, from a normal q that is fitted to their draws. The two
densities then share a space, and the ratio of their masses is the exp(c) at which

    sum over the larger's draws of expit(c - l) = sum over the smaller's of expit(l - c),

where l is the log ratio of the densities. That holds whatever q is, and under any shift of the
shared parameters. Shifts that make the two sets of draws overlap only lessen its error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, softmax

from jagsflow.codegen.source import FormulaSource
from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.chains import Variable
from jagsflow.core.errors import Caution, listing
from jagsflow.core.roots import increasing_roots
from jagsflow.families import high
from jagsflow.jags.versions import versions
from jagsflow.laplace.populations import LOG_PRIOR_ODDS, extra_priors
from jagsflow.model.draws import Draws
from jagsflow.results import quantities
from jagsflow.results.checks.loo import Scores, differences
from jagsflow.results.checks.upper_tail import chance_of_infinite_mean
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import subsets
from jagsflow.results.summary import ESTIMATE, LEVEL, UCL, Table
from jagsflow.sampling.run import Run
from jagsflow.sampling.runner import resume

LEAST_SHARE = 0.005  # a lighter model is dropped, since it barely moves a 95% limit

# The weights before the data. The exponential is a Weibull and a gamma, and so counts for little.
PRIOR_WEIGHTS = {"lognormal": 6, "weibull": 1, "gamma": 1, "loglogistic": 1, "exponential": 0.1}
COLUMNS = "rank", "elpd", "elpd_diff", "dse", "weight", "mean", "mean_ucl"
_CLOSE = 4  # in elpd: the usual mark below which a difference means little
_NO_FINITE_MEAN = 0.995  # a family whose mean is infinite at this quantile answers nothing

_DRAWS = 1600  # of each, for an error of about 0.03
_FEWEST_DRAWS = 100  # ten for each term of the shifts, which would otherwise fit the draws' noise
_LEAST_OVERLAP = 4  # either sum, at which the error is about 0.7


def averaged[T: Inference](fits: Sequence[T], shares: Sequence[float]) -> T:
    """It has the program of the weightiest. The fits may be averages themselves."""
    pairs = zip(fits, shares, strict=True)
    models = [(share * own, model) for fit, share in pairs for own, model in fit.parts]
    models = sorted((each for each in models if each[0] >= LEAST_SHARE), key=lambda m: -m[0])
    total, length = sum(share for share, _ in models), max(m.run.length for _, m in models)
    models = [(share / total, extended(m, length - m.run.length)) for share, m in models]
    first = models[0][1]
    return replace(first, run=_run(models), models=tuple(models)) if models[1:] else first


def _run(models: Sequence[tuple[float, Inference]]) -> Run:
    shares, fits = zip(*models, strict=True)
    first = fits[0].run
    # Draw by draw, so that a longer run begins with the same picks.
    rng = np.random.default_rng(first.settings.seed)
    picks = rng.choice(len(fits), (first.length, first.settings.chains), p=shares).T
    values = merged(fits, [{k: v.values for k, v in m.run.posterior.items()} for m in fits], picks)
    if high.SHARE.name in values:
        has_two = np.array([each.draws.spec.family.components > 1 for each in fits])
        values[high.SHARE.name] *= has_two[picks]
    coords = {name: variable.coords for name, variable in first.posterior.items()}
    names = sorted(values, key=lambda name: name.endswith("_effect"))  # those come last
    posterior = {name: Variable(values[name], coords.get(name, {})) for name in names}
    return Run(posterior, first.settings, first.states, (), tuple(m.run for m in fits), picks)


def extended[T: Inference](fit: T, draws: int) -> T:
    """With `draws` more in each chain, of every model that it averages."""
    if not draws:
        return fit
    if not fit.models:
        return replace(fit, run=resume(fit.program, fit.run, draws), versions=dict(versions()))
    shares, longer = zip(*((w, extended(model, draws)) for w, model in fit.models), strict=True)
    found = averaged(longer, shares)
    return replace(fit, run=found.run, versions=found.versions, models=found.models)


def merged(
    models: Sequence[Inference], each: Sequence[Mapping[str, Floats]], picks: np.ndarray
) -> dict[str, Floats]:
    """Each model's arrays by variable, (chain, draw, ...), as one set."""
    found = dict[str, Floats]()
    for k in range(picks.max() + 1):
        for name, values in each[k].items():
            own = found.setdefault(_name_in_average(name, models[k], models[0]), values.copy())
            own[picks == k] = values[picks == k]
    return found


def model_name(model: Inference, noun: str = "") -> str:
    """'gamma' or 'gamma with two populations', and with a `noun`, 'gamma model'."""
    family = model.draws.spec.family
    if model.models:
        return f"averaged {noun}"
    return f"{family.name} {noun}".strip() + " with two populations" * (family.components > 1)


def _name_in_average(name: str, model: Inference, first: Inference) -> str:
    """A shape means another thing in each family, so another family's own take its name."""
    family = model.draws.spec.family
    is_own = name in {each.name for each in family.parameters if each.role in ("eta", "spread")}
    is_other = family.name != first.draws.spec.family.name
    return f"{family.name}_{name}" if is_own and is_other else name


def weigh_families(
    fits: Mapping[str, Inference], remarks: Sequence[str]
) -> tuple[dict[str, float], Table]:
    """Each one's share, and the table of their comparison, which has the `remarks` as cautions."""
    spec = next(iter(fits.values())).draws.spec
    notes: list[str] = [Caution(each, "family") for each in remarks]
    scores = {name: Scores.of(fit) for name, fit in fits.items()}
    names = sorted(fits, key=lambda name: -scores[name].total)
    behind, dse = differences(np.transpose([scores[name].elpd for name in names]), spec.weights)
    overall, mean = subsets(spec).each[0], [quantities.mean(spec.family)]
    means = np.vstack([fits[name].summarise(overall, mean, LEVEL) for name in names])

    converged = np.array([fits[name].converged for name in names])
    close = -behind < np.maximum(_CLOSE, 2 * dse)
    infinite = np.array([chance_of_infinite_mean(fits[name]) for name in names])
    finite = (infinite < 1 - _NO_FINITE_MEAN) | spec.is_survival
    usable = converged & finite if (converged & finite & close).any() else converged
    usable |= not usable.any()
    priors = np.minimum([PRIOR_WEIGHTS[name] for name in names], 1 if spec.is_survival else np.inf)
    weights = softmax(np.where(usable, behind + np.log(priors), -np.inf))
    weights *= weights >= LEAST_SHARE
    weights /= weights.sum()

    verdicts = np.where(close, "not clearly worse", "worse").astype(object)
    verdicts[~usable], verdicts[~converged] = "no finite mean", "NOT CONVERGED"
    verdicts[weights.argmax()] = "chosen" if converged.any() else "NOT CONVERGED"
    if converged[0] and not usable[0]:
        notes.append(
            f"The {names[0]} scores best but is passed over, because its tail may be too heavy to "
            "have a finite mean."
        )
    if shaky := [name for name in compress(names, weights) if scores[name].cautions]:
        notes.append(
            f"The scores of {listing(shaky)} hang on a few extreme rows (high Pareto k), so they "
            "are rough and likely too good."
        )
    totals = [scores[name].total for name in names]
    values: list[Any] = [range(len(names)), totals, behind, dse, weights, means[:, [ESTIMATE, UCL]]]
    keys, text = [(name,) for name in names], {"verdict": list(verdicts)}
    table = Table(("family",), keys, COLUMNS, np.column_stack(values), text, notes)
    return dict(zip(names, weights.tolist(), strict=True)), table


def bridged_odds(*fits: Inference) -> float | None:
    """The log odds of the second fit's two populations, or None if too few draws overlap."""
    draws, seed = [fit.draws for fit in fits], fits[0].run.settings.seed
    if (count := min(_DRAWS, *map(len, draws))) < _FEWEST_DRAWS:
        return None
    one, two = (_as_rows(each[spaced(len(each), count)]) for each in draws)
    priors, size = extra_priors(draws[1].spec), draws[0].theta.shape[1]
    places = [*priors]
    extra, shared = two[:, places], np.delete(two, places, axis=1)
    centre = extra.mean(axis=0)
    root = np.linalg.cholesky(np.cov(extra.T) + 1e-9 * np.eye(len(places)))
    drawn = np.random.default_rng(seed).standard_normal(extra.shape)
    scores = np.vstack([drawn, np.linalg.solve(root, (extra - centre).T).T])

    # Theta follows a quadratic in the extra parameters, and the effects move by a constant.
    linear = np.column_stack([np.ones(len(scores)), scores])
    terms = (linear[:, None] * linear[..., None]).reshape(len(scores), -1)
    gaps = shared - one.mean(axis=0)
    shifts = np.tile(gaps.mean(axis=0), (len(scores), 1))
    shifts[:, :size] = terms @ np.linalg.lstsq(terms[count:], gaps[:, :size])[0]
    smaller = np.vstack([one, shared - shifts[count:]])
    extras = centre + scores @ root.T
    larger = np.insert(smaller + shifts, [places[0]] * len(places), extras, axis=1)

    log_q = -(scores**2 + np.log(2 * np.pi * root.diagonal() ** 2)).sum(axis=1) / 2
    constant = sum(each.log_mass for each in priors.values())
    with np.errstate(invalid="ignore"):
        logs = _heights(fits[1], larger) - constant - _heights(fits[0], smaller) - log_q

    def surplus(c: Floats, _: np.ndarray) -> Floats:
        sides = log_expit([c - logs[count:], logs[:count] - c])
        return -np.diff(np.logaddexp.reduce(sides, axis=1))

    (c,) = increasing_roots(surplus, np.zeros(1), 1)
    return float(LOG_PRIOR_ODDS + c) if expit(logs[:count] - c).sum() > _LEAST_OVERLAP else None


def _as_rows(draws: Draws) -> Floats:
    """Theta, then all the effects."""
    return np.hstack([draws.theta, *(each.reshape(len(draws), -1) for each in draws.effects)])


def _heights(fit: Inference, rows: Floats) -> Floats:
    assert isinstance(fit.program.source, FormulaSource)
    density = fit.program.source.modes.each[0].density
    theta, effects = np.hsplit(rows, [density.basis.size])
    return density(np.linalg.solve(density.basis.matrix, theta.T).T, effects)
