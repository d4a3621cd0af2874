"""How many more draws to take than convergence needs.

Upper limits should be steady from seed to seed. And a limit at a high level lies far out in the
posterior, where a fit has few draws.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from jagsflow.codegen.source import FormulaSource
from jagsflow.core.errors import ModelError
from jagsflow.results.averaging import extended
from jagsflow.results.inference import Inference
from jagsflow.results.precision import MOST_WORK, TARGET, has_lattice
from jagsflow.results.summary import LEVEL, check_level

# Over all chains: forty times what convergence takes. The limits of two populations or of a series
# are far wider, and their draws dearer, so those get ten times.
_STEADYING_DRAWS = 64_000, 16_000
_STEADYING_STORED = 500_000  # numbers
_EFFECT_COST, _DRAW_COST = 10, 100  # in rows: of a group's effect, and of a draw with no rows
_SLOWER = 2  # times as long, that a program with dear rows or many updates may take
# Sound data often hint at a wider level, whose limits would then take the most draws. So until its
# prior is this wide, where the evidence is clear, a fit stops at about twice the usual number.
_CLEAR_WIDTH, _DRAWS_ON_A_HINT = 1 - 1e-6, 6400

_ENOUGH_BEYOND = 100  # draws past a one-sided limit
_FEWEST_BEYOND = 20  # with fewer, the chance beyond is in doubt by over 20%
_MOST_STORED = 20_000_000  # numbers: 160 MB
_MOST_DRAWS = 400_000  # enough for a level of 0.99975


def steady_length(fit: Inference) -> int:
    """The draws in each chain that make the upper limits steady, within the bounds on those."""
    work = sum(model.program.source.work for _, model in fit.parts)  # all run on alike
    most = min(filter(None, (_most_draws(model, work) for _, model in fit.parts)), default=0)
    if most <= fit.run.length:
        return 0
    return int(min(most, fit.run.length * (fit.simulation_error / TARGET) ** 2))


def steadied[T: Inference](fit: T) -> T:
    """With that length, if it has converged and is not nearly so long already."""
    lacking = steady_length(fit) - fit.run.length if fit.converged else 0
    return extended(fit, lacking) if lacking > fit.run.length // 10 else fit


def _most_draws(model: Inference, work: float) -> int:
    """That a chain runs on to, for the sake of the upper limits. With a lattice it needs none."""
    source, spec, run = cast(FormulaSource, model.program.source), model.program.spec, model.run
    effects = sum(block.size for block in spec.parameters.blocks if block.of_response)
    terms = max(len(spec.kept) + _EFFECT_COST * effects + _DRAW_COST, work / _SLOWER)
    terms *= run.settings.thin
    is_wide = spec.family.components > 1 or bool(spec.layout.series)
    most = [_STEADYING_DRAWS[is_wide], _STEADYING_STORED // (spec.parameters.size + effects)]
    most += [_DRAWS_ON_A_HINT] * bool(np.max(spec.layout.shrinkage.widths) < _CLEAR_WIDTH)
    return int(min(*most, MOST_WORK // terms)) // run.settings.chains * (not has_lattice(source))


def for_level[T: Inference](fit: T, level: float) -> T:
    """`fit`, or a copy with a finer lattice or longer chains if a limit at `level` needs them."""
    if check_level(level) <= LEVEL or not fit.converged or fit.program.spec is None:
        return fit
    sample = fit.sample_for(TARGET * 0.1 / (1 - level))
    if all(part.weights is not None for part in sample.parts):
        finer = replace(fit)
        vars(finer)["sample"] = sample
        return finer
    longer = sampled_on(fit, _ENOUGH_BEYOND / (1 - level))
    if (beyond := len(longer.draws) * (1 - level)) < _FEWEST_BEYOND:
        raise too_few(level, beyond)
    return longer


def sampled_on[T: Inference](fit: T, total: float) -> T:
    """With `total` draws over all chains, or as many as the bounds allow."""
    chains = fit.run.settings.chains
    most = min(total, _MOST_DRAWS, _MOST_STORED * chains // fit.run.values_a_draw)
    more = int(most - len(fit.draws)) // chains
    return extended(fit, more) if more > 0 else fit


def too_few(level: float, draws: float) -> ModelError:
    """The refusal of a limit that too few draws lie beyond."""
    return ModelError(
        f"At a level of {level:.10g} the limit would rest on about {draws:.0f} draws, even "
        "after sampling on. Use a lower level, more data or fewer terms."
    )
