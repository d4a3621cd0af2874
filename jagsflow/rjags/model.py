"""Compiling, adapting and updating a model in the order rjags does, which gives its draws."""

import math
import re
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from jagsflow.bugs.distributions import CONSTRAINTS
from jagsflow.bugs.samplers import BINOMIAL_SLICER, has_truncated_binomial
from jagsflow.coda.arguments import whole_number
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, suggest, warn
from jagsflow.core.limits import check_stored
from jagsflow.jags.engine import Engine, Monitors
from jagsflow.jags.library import JagsError
from jagsflow.own import glm
from jagsflow.own.checks.data import check_model
from jagsflow.own.density.likelihood import Deviance
from jagsflow.own.inits.given import OwnStart
from jagsflow.own.parsed import OwnModel
from jagsflow.own.text import read_code
from jagsflow.rjags.inits import NAME, STATE, Inits, for_each_chain, ready_to_start
from jagsflow.rjags.modules import load_module
from jagsflow.sampling.settings import MAX_CHAINS


class JagsModel:
    """A compiled model and its chains. Its methods are those of rjags's `model$...()`."""

    def __init__(self, own: OwnModel, engine: Engine) -> None:
        self._own, self._engine = own, engine

    def model(self) -> str:
        """The BUGS code."""
        return self._own.code

    def data(self) -> dict[str, Any]:
        """The data, with whatever a data block made."""
        return _with_scalars(self._engine.data())

    def nchain(self) -> int:
        """The number of chains."""
        return self._engine.chains

    def iter(self) -> int:
        """The iterations so far, adaptation included."""
        return self._engine.iteration

    def state(self, internal: bool = False) -> list[dict[str, Any]]:
        """Each chain's current values, with its generator if `internal`. They can be `inits`."""
        hidden = () if internal else (NAME, STATE)
        states = map(self._engine.state, range(self.nchain()))
        return [_with_scalars({k: v for k, v in s.items() if k not in hidden}) for s in states]

    def __repr__(self) -> str:
        return f"JAGS model:\n\n{self._own.code}"

    def __reduce__(self) -> Any:
        raise ModelError(
            "A compiled model cannot be copied or pickled. "
            "Call jags_model again, with model.state(internal=True) as inits."
        )

    def _completed_deviance(self) -> Deviance | None:
        """Get ready to monitor the deviance, censored rows and all. None if JAGS's lacks none."""
        load_module("dic", quiet=True)
        if not re.search(rf"~\s*({'|'.join(CONSTRAINTS)})\b", self._own.code):
            return None
        deviance = Deviance(self._own.known_factors())
        return deviance if deviance.differs_from_jags else None

    def _record(
        self, monitors: Monitors, n_iter: int, thin: int, progress: str | None
    ) -> dict[str, dict[str, Floats]]:
        """Update with monitors, listed by kind. The progress bar shows on a terminal only."""
        if traced := monitors.get("trace"):
            shapes = self._engine.shapes()
            cells = sum(math.prod(shapes.get(name, ())) for name in traced)
            check_stored(cells * self.nchain() * n_iter // thin, "Raise thin, or monitor less.")
        hidden = True if progress in (None, False, "none") else None
        with (
            self._own.explained(),
            tqdm(total=n_iter, disable=hidden, leave=False, delay=0.3) as bar,
        ):
            return self._engine.record(monitors, n_iter, thin, bar.update)


def jags_model(
    file: str | PathLike[str],
    data: Mapping[str, Any] | pd.DataFrame | None = None,
    inits: Inits = None,
    n_chains: int = 1,
    n_adapt: int = 1000,
    quiet: bool = False,
    *,
    check: bool = True,
) -> JagsModel:
    """Compile a model from a path or BUGS text, initialize it and adapt its samplers.

    NaN, None and pandas NA mean NA. `inits` is a dict, a list with a dict a chain, or a function
    that may take `chain`. `n_adapt` iterations tune the samplers that need it. Unless `quiet`, it
    prints how the censoring was read, and `check=False` skips the checks of that. The model runs
    as written, so the same generators and seeds give rjags's own draws.

    >>> model = jags_model("model { y ~ dnorm(mu, 1)  mu ~ dnorm(0, 0.01) }", {"y": 2}, quiet=True)
    >>> update(model, 1000)
    """
    chains = whole_number("n_chains", n_chains, most=MAX_CHAINS)
    n_adapt = whole_number("n_adapt", n_adapt, least=0)
    own, starts = OwnModel(read_code(file), data), for_each_chain(inits, chains)
    notes = check_model(own, starts) if check else []
    with own.explained():
        engine = Engine(own.code, {} if data is None else dict(data.items()), chains)
        for name in engine.unused:
            warn(f'Unused variable "{name}" in data. {suggest(str(name), engine.variables)}')
        model = JagsModel(own, _started(engine, own, ready_to_start(starts, engine.variables)))
        _warn_of_wrong_samplers(own, model._engine)
    if notes and not quiet:
        print(*notes, sep="\n")
    if n_adapt and model._engine.adapting:
        if adapt(model, n_adapt, progress_bar="none" if quiet else "text"):
            model._engine.stop_adapting()
        else:
            warn("Adaptation incomplete. Raise n_adapt, or go on with adapt().")
    return model


def adapt(
    object: JagsModel, n_iter: int, end_adaptation: bool = False, progress_bar: str | None = "text"
) -> bool:
    """Update while the samplers tune themselves, if they still do. True if all are tuned."""
    engine = object._engine
    if not engine.adapting:
        return True
    if n_iter := whole_number("n_iter", n_iter, least=0):
        object._record({}, n_iter, 1, progress_bar)
    tuned = engine.is_adapted()
    if end_adaptation:
        engine.stop_adapting()
    return tuned


def coef(object: JagsModel, chain: int = 1) -> dict[str, Any]:
    """The current values in one chain, counted from 1. Observed cells are NaN."""
    return object.state()[whole_number("chain", chain, most=object.nchain()) - 1]


def variable_names(object: JagsModel) -> list[str]:
    """The names of the model's node arrays."""
    return list(object._engine.variables)


def list_samplers(object: JagsModel) -> list[tuple[str, list[str]]]:
    """Each sampler's name and nodes. A name can repeat, so this is not a dict."""
    return [(name, nodes) for name, *nodes in object._engine.samplers()]


def _started(engine: Engine, own: OwnModel, inits: list[dict[str, Any]]) -> Engine:
    """Initialize as rjags does. Only if that fails, search for the missing initial values."""
    try:
        engine.initialize(inits)
    except JagsError as failure:
        start, rng = OwnStart(own, inits), np.random.default_rng()
        inits = [start(chain, rng) for chain in range(len(inits))]
        engine = Engine.started(own.code, own.data, None, inits)  # JAGS discarded the first
        warn(
            f"JAGS could not start by itself ({': '.join(str(failure).splitlines())}), so the "
            "missing initial values were chosen as jagsflow.sample does. Give inits to choose them."
        )
    return engine


def _warn_of_wrong_samplers(own: OwnModel, engine: Engine) -> None:
    """They stay in use, since the draws must be rjags's."""

    def spare() -> Engine:
        return Engine.started(own.code, own.data, None, [engine.state(0)])

    wrong = "The posterior will be wrong, as in rjags"
    if has_truncated_binomial(own.code) and any("BinomSlice" in s[0] for s in engine.samplers()):
        warn(
            f"{wrong}: {BINOMIAL_SLICER} ignores T(,) on a binomial. Use jagsflow.sample, or "
            f'first call set_factory("{BINOMIAL_SLICER}", "sampler", False).'
        )
    if glm.block_samplers(engine) and (reason := glm.objection(own.graph, engine, spare)):
        warn(
            f"{wrong}, with the glm module: {reason}. Use jagsflow.sample, or first call "
            'unload_module("glm").'
        )


def _with_scalars(values: dict[str, Any]) -> dict[str, Any]:
    return {name: v.item() if np.shape(v) == (1,) else v for name, v in values.items()}
