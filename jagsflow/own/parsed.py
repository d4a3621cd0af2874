"""A user's model with its data, parsed and unrolled once."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from jagsflow.bugs.syntax import parse
from jagsflow.core.arrays import Floats, to_floats
from jagsflow.core.errors import DataError
from jagsflow.jags.engine import Engine
from jagsflow.own.density.factors import Factors
from jagsflow.own.density.likelihood import NoLikelihood
from jagsflow.own.explain import explained
from jagsflow.own.graph.graph import Graph


class OwnModel:
    """`syntax` and `graph` are None if the text does not parse: JAGS has the last word on that.

    `data` holds every array supplied, whether or not the model names it.
    """

    def __init__(self, code: str, data: Any = None) -> None:
        if not isinstance(data, Mapping | pd.DataFrame | None):
            raise DataError(
                f"data must be a dict or a DataFrame, not {type(data).__name__}. "
                "Read a file first, with read_data, read_table or rjags.read_jagsdata."
            )
        self.code, self.syntax = code, parse(code)
        self.data: dict[str, Floats] = {}
        for name, values in () if data is None else data.items():
            try:
                self.data[str(name)] = to_floats(str(name), values)
            except DataError:  # an unused column may hold anything, such as text
                if self.syntax and name in self.syntax.variables:
                    raise

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnModel, (self.code, self.data)

    @cached_property
    def variables(self) -> set[str]:
        """The names in the model. If it looks unfit to compile, JAGS is asked to say why."""
        syntax = self.syntax
        if syntax and syntax.variables <= {r.target.name for r in syntax.relations} | {*self.data}:
            return syntax.variables
        with self.explained():
            compiled = set(Engine(self.code, self.data).variables)
        return syntax.variables if syntax else compiled

    @property
    def used_data(self) -> dict[str, Floats]:
        """The arrays that the model names."""
        return {name: values for name, values in self.data.items() if name in self.variables}

    @cached_property
    def graph(self) -> Graph | None:
        """The model unrolled over its data, with what any data block computes."""
        return Graph(self.syntax, self.data | self._data_block(seed=0)) if self.syntax else None

    @cached_property
    def factors(self) -> Factors | None:
        """The factors of the graph's posterior density."""
        return Factors(self.graph) if self.graph else None

    def known_factors(self) -> Factors:
        """`factors`, for a likelihood of the very data that JAGS has."""
        if not self.factors:
            raise NoLikelihood("Censored rows cannot be counted: the model could not be analysed.")
        if self.has_random_data:
            raise NoLikelihood(
                "Censored rows cannot be counted while a random data block draws them. "
                "Simulate the data first, and pass them as data."
            )
        return self.factors

    @property
    def has_random_data(self) -> bool:
        """Whether a data block draws random numbers."""
        block = self.syntax.data if self.syntax else None
        return bool(block and any(relation.distribution for relation in block.relations))

    def explained(self) -> AbstractContextManager[None]:
        """A context in which JAGS's errors gain their cause and remedy."""
        return explained(self.code, self.data)

    def with_data_drawn(self, seed: int | None) -> Self:
        """With a random data block's values for it. JAGS would redraw it for each chain."""
        if not (self.syntax and self.syntax.data and self.has_random_data):
            return self
        code, span = self.code, self.syntax.data.span
        # With its line ends, since error messages must still name the right line.
        remark = "/* data block: now in the data */" + "\n" * code[span].count("\n")
        code = code[: span.start] + remark + code[span.stop :]
        return type(self)(code, self.data | self._data_block(seed))

    def _data_block(self, seed: int | None) -> dict[str, Floats]:
        syntax, code = self.syntax, self.code
        if not syntax or not syntax.data:
            return {}
        span = syntax.data.span
        as_model = f"{code[: span.start]}model{code[span].removeprefix('data')}"
        graph = Graph(replace(syntax, data=None, model=syntax.data), self.data)
        # A variable defined only in an empty loop does not exist, and cannot be monitored.
        names = sorted({*graph.names(graph.defined), *(each.target.name for each in graph.skipped)})
        jags_seed = np.random.default_rng(seed).integers(2**31)
        generator = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": jags_seed}
        with self.explained():
            traces = Engine.started(as_model, self.data, None, [generator]).sample(names, 1)
        return {name: trace[..., 0, 0] for name, trace in traces.items()}
