"""What the runner and the results ask of a user's own model: its monitors and its likelihood."""

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from jagsflow.bugs.program import Pointwise, Program, Source, State
from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior, Variable
from jagsflow.core.errors import ModelError, suggest
from jagsflow.own.density.likelihood import Deviance, likelihood, top_level_priors
from jagsflow.own.inits.given import OwnStart
from jagsflow.own.modules import make_known
from jagsflow.own.parsed import OwnModel
from jagsflow.sampling.runner import sample_on
from jagsflow.sampling.settings import Settings

_MONITOR = re.compile(r"([A-Za-z][\w.]*)(?:\[((?:\d+(?::\d+)?)?(?:,(?:\d+(?::\d+)?)?)*)\])?")


@dataclass(frozen=True)
class Monitor:
    """Such as `b` or `B[2, 1:3]`. JAGS keeps whole variables, so subsets are cut here.

    It has the index along each axis as written: '2', '1:3', or '' for all of it.
    """

    variable: str
    indices: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """From text in which spaces do not count. Anything else is refused."""
        if not (match := isinstance(text, str) and _MONITOR.fullmatch("".join(text.split()))):
            raise ModelError(f"Cannot monitor {text!r}. Write a name, or a subset such as b[2:3].")
        return cls(match[1], tuple(match[2].split(",")) if match[2] else ())

    def ranges(self, shape: tuple[int, ...]) -> list[range]:
        """The elements along each axis of a variable of that shape, counted from 1."""
        whole = [f"1:{size}" for size in shape]
        if len(indices := self.indices or whole) == len(shape):
            ends = [(index or whole[axis]).split(":") for axis, index in enumerate(indices)]
            ranges = [range(int(pair[0]), int(pair[-1]) + 1) for pair in ends]
            if all(r and r[0] >= 1 and r[-1] <= n for r, n in zip(ranges, shape, strict=True)):
                return ranges
        raise ModelError(
            f"Cannot monitor {self.variable}[{','.join(indices)}]: {self.variable} has shape "
            f"{shape}. Choose a subset of {self.variable}[{','.join(whole)}]."
        )

    def slices(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        """`ranges`, as NumPy indexes them."""
        return tuple(slice(each[0] - 1, each[-1]) for each in self.ranges(shape))


def monitored(monitors: Sequence[Monitor], trace: Floats, is_scalar: bool) -> Variable:
    """The parts of one variable's trace, shaped (*dims, draw, chain), that the monitors name."""
    name, shape = monitors[0].variable, trace.shape[:-2]
    values = np.moveaxis(trace, (-1, -2), (0, 1))
    if shape == (1,) and is_scalar:
        return Variable(values[..., 0])
    wanted = np.zeros(shape, bool)
    for monitor in monitors:
        wanted[monitor.slices(shape)] = True
    if wanted.all():
        return Variable.numbered(name, values)
    # Several subsets share the smallest box around them, with NaN in the cells between.
    axes = [np.unique(positions) for positions in np.nonzero(wanted)]
    box: Any = np.ix_(*axes)
    values = np.where(wanted[box], values[(..., *box)], np.nan)
    return Variable.numbered(name, values, [(axis + 1).tolist() for axis in axes])


def as_traces(posterior: Posterior) -> dict[str, Floats]:
    """Its draws in JAGS's order, (*dims, draw, chain). A scalar may have no dims."""
    return {name: np.moveaxis(each.values, (0, 1), (-1, -2)) for name, each in posterior.items()}


@dataclass(frozen=True, eq=False)
class OwnSource(Source):
    """`written` is the text as the user gave it, and `model` that text made ready for JAGS.

    `added` names any data made for that. `rewritten` is the code and data that run in its place.
    """

    written: str
    model: OwnModel
    monitor: tuple[str, ...]
    modules: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    rewritten: tuple[str, dict[str, Any]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnSource, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def monitors(self) -> dict[str, list[Monitor]]:
        """By variable. A bad name or subset is refused."""
        graph, found = self.model.graph, dict[str, list[Monitor]]()
        for each in map(Monitor.parse, self.monitor):
            found.setdefault(each.variable, []).append(each)
            if graph and each.variable in graph.cells:
                each.ranges(graph.cells[each.variable].shape)
            elif graph and each.variable not in {*graph.syntax.variables, "deviance"}:
                raise ModelError(
                    f"Cannot monitor {each.variable}: the model has no such variable. "
                    + suggest(each.variable, sorted(graph.syntax.variables))
                )
        return found

    @property
    def varying(self) -> list[str]:
        """The monitored variables that the data do not fix."""
        graph = self.model.known_factors().graph
        return [name for name in graph.names(graph.defined & ~graph.fixed) if name in self.monitors]

    @property
    def nodes(self) -> list[str]:
        """The monitored variables, and any that the deviance needs."""
        if not self._deviance:
            return list(self.monitors)
        if "deviance" in self._deviance.nodes:
            make_known(["dic"])
        others = [name for name in self.monitors if name != "deviance"]
        return list(dict.fromkeys(others + self._deviance.nodes))

    def collect(self, traces: Mapping[str, Floats]) -> Posterior:
        """The monitored subsets, with a deviance that counts the censored rows."""
        graph = self.model.graph
        if self._deviance:
            traces = {**traces, "deviance": self._deviance.total(traces)[None]}
        return {
            name: monitored(monitors, traces[name], not graph or graph.is_scalar(name))
            for name, monitors in self.monitors.items()
        }

    def log_likelihood(self, posterior: Posterior, states: Sequence[State]) -> Pointwise:
        """A row is an observed node, or a censored one. Random effects are conditioned on."""
        rows = likelihood(self.model.known_factors())
        if not rows.terms:
            raise ModelError("The model observes nothing, so it has no likelihood. Give it data.")
        traces = as_traces(self.with_parameters(posterior, states))
        return Pointwise(*rows.rows, rows.blocks(rows.replay.draws(traces)))

    def log_prior(self, posterior: Posterior, states: Sequence[State]) -> dict[str, Floats]:
        """A variable's cells are added up. Those whose prior has parameters are left out."""
        priors = top_level_priors(self.model.known_factors())
        traces = as_traces(self.with_parameters(posterior, states))
        return {
            name: prior.total(prior.replay.draws(traces)).reshape(len(states), -1)
            for name, prior in priors.items()
        }

    def has_parameters(self, posterior: Posterior) -> bool:
        """Whether every parameter was monitored whole."""
        factors = self.model.known_factors()

        def is_whole(name: str) -> bool:
            draw, free = posterior[name].values[0, 0], factors.graph.free[factors.graph.cells[name]]
            return draw.size == free.size and not np.isnan(draw.ravel()[free.ravel()]).any()

        return all(name in posterior and is_whole(name) for name in factors.parameter_names)

    def with_parameters(self, posterior: Posterior, states: Sequence[State]) -> Posterior:
        """The same draws if so, and otherwise as many new ones, from where those ended."""
        if self.has_parameters(posterior):
            return posterior
        wider = replace(self, monitor=(*self.monitor, *self.model.known_factors().parameter_names))
        code, data = self.rewritten or (self.model.code, self.model.data)
        start = OwnStart(self.model, [{}], states if self.rewritten else ())
        program = Program(code, data, wider.monitor, start, wider, modules=self.modules)
        chains, length = next(iter(posterior.values())).values.shape[:2]
        settings = Settings(0, chains, adapt=0 if self.rewritten else None, cores=1, progress=False)
        return sample_on(program, settings, states, length).posterior

    def observed(self) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The user's data: the arrays that have a distribution, and the constants."""
        syntax = self.model.syntax
        data = {k: values for k, values in self.model.used_data.items() if k not in self.added}
        random = {r.target.name for r in syntax.model.relations if r.distribution} if syntax else ()
        observed = {name: values for name, values in data.items() if name in random}
        return observed, {name: values for name, values in data.items() if name not in random}

    def explained(self) -> AbstractContextManager[None]:
        """With its modules loaded, and JAGS's errors in plain words."""
        make_known(self.modules)
        return self.model.explained()

    @cached_property
    def _deviance(self) -> Deviance | None:
        wanted = "deviance" in self.monitors and "deviance" not in self.model.variables
        return Deviance(self.model.known_factors(), by_jags=not self.rewritten) if wanted else None
