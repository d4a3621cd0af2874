"""The table of parameters, and the cautions that go with it."""

import numpy as np

from jagsflow.core.arrays import describe
from jagsflow.core.chains import elements
from jagsflow.core.errors import Caution, listing
from jagsflow.results.inference import Inference
from jagsflow.results.summary import Table
from jagsflow.sampling.diagnostics import mcse_mean
from jagsflow.sampling.run import Run

SUMMARY = "mean", "sd", "q2.5", "q50", "q97.5", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"
_PRIOR_SHARE = 0.25  # of the prior's sd, at which the prior gives 6% of the information


def parameter_summary(run: Run) -> Table:
    """The table of `Fit.summary`."""
    (names, draws), found = elements(run.posterior), run.diagnostics
    figures = describe(draws.reshape(len(names), -1), [0.025, 0.5, 0.975])
    checks = mcse_mean(draws), found.ess_bulk, found.ess_tail, found.r_hat
    values = np.column_stack([*figures, *checks])
    return Table(("parameter",), [(name,) for name in names], SUMMARY, values)


def prior_cautions(fit: Inference) -> list[Caution]:
    """Name the coefficients that the data have hardly narrowed from their wide default prior."""
    if not (spec := fit.program.spec):
        return []
    vague = [
        each.name
        for each in spec.stated[: 0 if spec.all_censored else spec.layout.width]
        if each.prior.default
        and (fit.draws.theta @ each.weights).std() * np.sqrt(each.prior.arguments[1]) > _PRIOR_SHARE
    ]
    text = f"The data say little about {listing(vague)}: the default prior shapes the answer."
    return [Caution(f"{text} Drop that term, or state a prior.", "prior")] if vague else []
