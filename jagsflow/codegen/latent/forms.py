"""The programs of censored predictors and of correlations, in the form asked for."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.bugs.program import Program, Region
from jagsflow.codegen import dinterval
from jagsflow.codegen.latent.batches import Blocks
from jagsflow.codegen.latent.dinterval import JointStart, write_columns, write_joint
from jagsflow.codegen.latent.marginal import write_marginal
from jagsflow.codegen.latent.response import beyond_jags
from jagsflow.codegen.latent.source import CorrelationSource
from jagsflow.codegen.source import FormulaSource, WrittenSource
from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior
from jagsflow.core.errors import ModelError
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.latent.mode import TOLERANCE, Density, LatentMode
from jagsflow.laplace.latent.start import Start
from jagsflow.laplace.latent.transport import Transport
from jagsflow.laplace.mode import NO_EFFECTS
from jagsflow.laplace.modes import find_modes
from jagsflow.laplace.spreads import choose_spreads
from jagsflow.model.latent.correlation import Correlation
from jagsflow.model.latent.model import LatentModel
from jagsflow.model.reported import theta_of
from jagsflow.model.specification import Specification

_BURNIN = 50
# Under these effective draws for each draw: choose the coordinates again from a pilot.
_POOR = 0.15, 0.06, 0.02, 0


def write_correlation(correlation: Correlation, form: str) -> Program:
    start = Start.of(correlation.model)
    return _LatentWriter(CorrelationSource(correlation), start, [], correlation.notes).program(form)


def write_regression(
    spec: Specification, form: str, cautions: Sequence[str], priors: Mapping[str, str], auto: bool
) -> Program:
    """With `auto`, a factor may gain its own spreads."""
    start = Start.of(LatentModel.of(spec))
    rough = find_modes(start.calibrated())
    notes = *spec.notes, *cautions, *rough.cautions
    writer = _LatentWriter(FormulaSource(spec), start, rough.each, notes)
    if auto and spec.family.spread and spec.design.level_columns:
        writer = writer.with_mode()
        if wider := _with_spreads(writer, priors):
            return write_regression(wider, form, cautions, priors, auto=False)
    return replace(writer, regions=rough.mode_regions).program(form)


@dataclass(frozen=True, eq=False)
class _LatentWriter:
    source: WrittenSource
    start: Start
    rough: list[Approximation]  # of the response's parameters
    notes: tuple[str, ...]
    mode: LatentMode | None = None
    regions: tuple[Region, ...] = ()  # of the rough modes. The marginal form has only the first

    @property
    def model(self) -> LatentModel:
        return self.start.model

    @property
    def density(self) -> Density:
        return Density(self.model, self.model.stated)

    def with_mode(self) -> "_LatentWriter":
        if self.mode:
            return self
        if self.rough:
            return replace(self, mode=self.start.mode(self.density, self.rough[0]))
        return replace(self, mode=self.density.mode(self.start.theta, NO_EFFECTS, TOLERANCE))

    def program(self, form: str) -> Program:
        if form != "dinterval" and (program := self.with_mode().marginal()):
            return program
        if form == "marginal":
            raise ModelError(
                "These data have no marginal form, since JAGS cannot compute some row's "
                "probability. Use form='auto'."
            )
        return self.dinterval()

    def marginal(self, pilot: Floats | None = None, attempts: int = 0) -> Program | None:
        assert self.mode
        try:
            with np.errstate(all="ignore"):
                transport = Transport.around(self.density, self.mode)
        except np.linalg.LinAlgError:
            return None
        if not transport.is_finite or beyond_jags(transport):
            return None
        bugs, start = write_marginal(Blocks.of(transport, pilot))
        source = copy(self.source)
        source.tuner, source.poor_efficiency = partial(self._retuned, attempts + 1), _POOR[attempts]
        described = start, source, self.notes, (), "marginal", 0, _BURNIN, self.regions
        return Program(bugs.code, bugs.data, tuple(source.nodes), *described)

    def dinterval(self) -> Program:
        bugs, response = Builder(), None
        modules: tuple[str, ...] = ()
        if spec := self.model.spec:
            if reason := dinterval.unsupported(self.rough):
                raise ModelError(reason)
            bugs, response = dinterval.write_dinterval(self.rough)
            write_columns(bugs, self.model)
            modules = spec.family.regression.modules
        write_joint(bugs, self.model)
        described = JointStart(self.start, response), self.source, self.notes, modules, "dinterval"
        nodes = tuple(self.source.nodes)
        return Program(bugs.code, bugs.data, nodes, *described, regions=self.regions)

    def _retuned(self, attempts: int, pilot: Posterior) -> Program | None:
        assert self.mode
        theta = theta_of(pilot, self.model.reported, self.model.correlated)
        held = np.ones(self.model.size, dtype=bool)
        with suppress(np.linalg.LinAlgError, RuntimeError):  # as from chains that have not moved
            mode = self.density.mode(theta.mean(axis=0), self.mode.effects, TOLERANCE, held)
            writer = replace(self, mode=replace(mode, covariance=np.cov(theta.T)))
            return writer.marginal(theta, attempts)
        return None


def _with_spreads(writer: _LatentWriter, priors: Mapping[str, str]) -> Specification | None:
    """Judged on one completed data set, drawn with equal spreads, which can only hide a gap."""
    spec, mode = writer.model.spec, writer.mode
    assert spec and mode
    given = writer.model.conditional(mode.theta[None], writer.density.shifts(mode.effects))
    completed = spec.filled(np.array(given.variables(given.sample(np.random.default_rng(0))))[:, 0])
    names = {name for each in completed.layout.reported for name in (each.name, *each.elements)}
    own = {name: text for name, text in priors.items() if name in names}
    wider, _ = choose_spreads(completed, find_modes(completed), own)
    if wider is completed:
        return None
    layout = replace(spec.layout, designs=wider.layout.designs)
    return replace(spec, layout=layout, notes=wider.notes).with_priors(priors)
