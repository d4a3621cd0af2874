"""A correlation's model as the source of a program."""

from collections.abc import Mapping, Sequence

import numpy as np

from jagsflow.bugs.program import Pointwise, State
from jagsflow.codegen.nodes import joint_nodes
from jagsflow.codegen.source import WrittenSource
from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.core.chains import Posterior
from jagsflow.model.joint.conditional import Conditional
from jagsflow.model.latent.correlation import Correlation
from jagsflow.model.reported import log_priors, theta_of

_BLOCK_VALUES = 100_000


class CorrelationSource(WrittenSource):
    def __init__(self, correlation: Correlation) -> None:
        self.correlation, model = correlation, correlation.model
        self.size, self._nodes = model.size, joint_nodes(model.joint)
        self._coords = {v.name: {v.dimension: v.labels} for v in model.reported if v.labels}

    def theta(self, posterior: Posterior) -> Floats:
        model = self.correlation.model
        return theta_of(posterior, model.reported, model.correlated)

    def log_likelihood(self, posterior: Posterior, states: Sequence[State]) -> Pointwise:
        """Of all of a row's variables together."""
        found, theta = self.correlation, self.theta(posterior)
        model, step = found.model, max(1, _BLOCK_VALUES // len(theta))
        first, kinds = distinct_rows(model.bounds.table)

        def terms(rows: np.ndarray) -> Floats:
            given = Conditional.of(model.joint, theta, model.bounds[rows])
            return (given.log_likelihood() + found.log_jacobian[rows]).T

        blocks = np.split(first, range(step, len(first), step))
        return Pointwise(found.index[found.kept], kinds, map(terms, blocks))

    def log_prior(self, posterior: Posterior, states: Sequence[State]) -> dict[str, Floats]:
        model = self.correlation.model
        terms = log_priors(self.theta(posterior), model.reported, model.stated)
        return {name: values.reshape(len(states), -1) for name, values in terms.items()}

    def observed(self) -> tuple[Mapping[str, Floats], Mapping[str, Floats]]:
        """The observed and the constant data, for ArviZ."""
        each = zip(
            self.correlation.model.joint.stems, self.correlation.values.values(), strict=True
        )
        ends = {f"{stem}_{end}": getattr(v, end) for stem, v in each for end in ("lower", "upper")}
        return ends, {"row": self.correlation.kept}
