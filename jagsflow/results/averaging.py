"""Several fits of the same rows as one: each draw is that of one model, picked by its share.

A variable takes its draw from the picked model. Where that model lacks it, it keeps a draw of the
weightiest model that has it (Carlin and Chib 1995, JRSS B 57:473), so its summary is conditional
on those models. The exception is `high_share`, which with one population is 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from jagsflow.codegen.source import FormulaSource
from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Variable
from jagsflow.families import high
from jagsflow.jags.versions import versions
from jagsflow.results.inference import Inference
from jagsflow.results.precision import TARGET, most_draws
from jagsflow.sampling.run import Run
from jagsflow.sampling.runner import resume

LEAST_SHARE = 0.005  # a lighter model is dropped, since it barely moves a 95% limit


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


def steadied[T: Inference](fit: T) -> T:
    """With the draws that make the average's upper limits steady, within the bounds on those."""
    each = (most_draws(cast(FormulaSource, m.program.source), m.run) for _, m in fit.parts)
    most, length = min(filter(None, each), default=0), fit.run.length
    if most <= length or fit.run.failure:
        return fit
    lacking = int(min(most, length * (fit.simulation_error / TARGET) ** 2)) - length
    return extended(fit, lacking) if lacking > length // 10 else fit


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
