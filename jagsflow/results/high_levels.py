"""A limit at a high level lies far out in the posterior, where a fit has few draws."""

from dataclasses import replace

from jagsflow.core.errors import ModelError
from jagsflow.results import precision
from jagsflow.results.averaging import extended
from jagsflow.results.inference import Inference
from jagsflow.results.summary import LEVEL, check_level

_ENOUGH_BEYOND = 100  # draws past a one-sided limit
_FEWEST_BEYOND = 20  # with fewer, the chance beyond is in doubt by over 20%
_MOST_STORED = 20_000_000  # numbers: 160 MB
_MOST_DRAWS = 400_000  # enough for a level of 0.99975


def for_level[T: Inference](fit: T, level: float) -> T:
    """`fit`, or a copy with a finer lattice or longer chains if a limit at `level` needs them."""
    if check_level(level) <= LEVEL or not fit.converged or fit.program.spec is None:
        return fit
    sample = fit.sample_for(precision.TARGET * 0.1 / (1 - level))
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
