"""The hidden values in the marginal form, each a quantile of its proposal inside its bounds.

A uniform node sets the shares of a whole batch, by winding as the block update does. The density
of a share is that of its value over that of the proposal.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.codegen.blocking import Batches
from jagsflow.codegen.nodes import block_stems
from jagsflow.codegen.tables import Table, effect_terms, firsts_of
from jagsflow.codegen.whitening import ModeData
from jagsflow.core.arrays import Floats
from jagsflow.laplace.hidden_values import HiddenValues
from jagsflow.model.hidden.bounds import Bounds
from jagsflow.tuning.proposals import RANGE, WINDINGS, spaced_windings

# Of the fractional parts. A share of exactly 0 would put a value absurdly far out, and hold it.
_HALF_STEP = WINDINGS * 2.0**-53
_HEADROOM = 800  # how far below 0 one value's cost can go: the log of the largest double


@dataclass(frozen=True, eq=False)
class HiddenWriter:
    """The array x1 has the first variable in each copy of the rows with hidden values, and so on.

    Its hidden values come first, in the order of their batches, and the rest are data.
    """

    given: ModeData
    hidden: HiddenValues
    batches: Batches

    @cached_property
    def _bounds(self) -> Bounds:
        return self.hidden.rows.bounds[self.hidden.copies]

    def value(self, table: Table, variable: int, copies: np.ndarray) -> str:
        """In these of those copies."""
        name = f"x{variable + 1}"
        return table.picked(name, name, np.argsort(self._order(variable))[copies])

    def write(self) -> list[str]:
        """Return the costs that no batch pays for itself."""
        bugs, bounds = self.given.bugs, self._bounds
        bugs.section("Censored variables' values, as quantiles inside their bounds.")
        bugs.add("all_changes <- c(1, shift, change)")
        write_uniforms(bugs, self.batches)
        costs = []
        for k, is_hidden in enumerate(bounds.hidden):
            order = self._order(k)
            if not is_hidden.all():
                bugs.given(f"x{k + 1}", np.where(is_hidden, np.nan, bounds.lower[k])[order])
            costs += self._write_variable(k, order[: is_hidden.sum()]) if is_hidden.any() else []
        return costs

    def _order(self, variable: int) -> np.ndarray:
        return np.lexsort((self.batches.of_copy, ~self._bounds.hidden[variable]))

    def _write_variable(self, k: int, copies: np.ndarray) -> list[str]:
        """Values are measured from one bound, in the direction that makes it an upper one."""
        hidden, rows, batch = self.hidden, self.hidden.copies[copies], self.batches.of_copy[copies]
        table = Table(self.given.bugs, f"hidden{k + 1}", firsts_of(batch), len(rows))
        sizes = np.bincount(self.batches.of_copy, self._bounds.hidden.sum(axis=0))
        lower, upper = hidden.rows.bounds.lower[k, rows], hidden.rows.bounds.upper[k, rows]
        flipped = hidden.medians[k, rows] - lower < upper - hidden.medians[k, rows]
        sign, bound = 1 - 2.0 * flipped, np.where(flipped, lower, upper)
        gap = self._gap(table, k, copies, sign, bound)
        log_sds = self.given(f"{table.name}_log_sds", self._by_mode("log_sds", k, rows))
        with table.loop():
            log_sd = table.define("log_sd", f"{table.rows(log_sds)} %*% all_changes")
            sd = table.define("sd", f"pow(e, {log_sd})")
            top = table.define("top", f"({gap}) / {sd}")
            share = write_shares(table, self.batches, batch, sizes, seed=k + 1)
            if np.isfinite(upper - lower).any():
                width = table.column("width", np.minimum(upper - lower, 1e100))
                below = table.define("below", f"pnorm({top} - {width} / {sd}, 0, 1)")
                mass = table.define("mass", f"abs(pnorm({top}, 0, 1) - {below})")
                share = f"{below} + {share} * {mass}"
            else:
                mass = table.define("mass", f"pnorm({top}, 0, 1)")
                share = f"{share} * {mass}"
            score = table.define("score", f"qnorm({share}, 0, 1)")
            step = f"{table.column('sign', sign)} * {sd}" if flipped.any() else sd
            depth = table.define("depth", f"{top} - {score}")
            cost = f"-sum(log({mass})) - sum({log_sd}) - inprod({score}, {score}) / 2"
            if (tail := hidden.tail[k, rows]).any():
                growth = table.define("growth", f"1 + {table.column('tail', tail)} * {depth}")
                # The Jacobian, 1 + 2 * tail * depth, is twice this.
                step, cost = f"{step} * {growth}", f"{cost} - sum(log({growth} - 0.5))"
            value = f"{table.column('bound', bound)} - {step} * {depth}"
            assert hidden.density.joint
            name = remark(hidden.density.joint.names[k])
            self.given.bugs.add(f"x{k + 1}[{table.span}] <- {value}{name}")
            return table.pay(cost, f"{_HEADROOM * np.bincount(batch).max()}")

    def _gap(self, table: Table, k: int, copies: np.ndarray, sign: Floats, bound: Floats) -> str:
        """From the proposal's mean up to the bound."""

        def signed(name: str, part: str, *place: int | slice | np.ndarray) -> str:
            by_mode = self._by_mode(part, *place)
            return self.given(f"{table.name}_{name}", [(sign * cells.T).T for cells in by_mode])

        hidden, rows = self.hidden, self.hidden.copies[copies]
        means = signed("means", "means", k, rows)
        parts = [table.column("signed_bound", sign * bound), f"{table.rows(means)} %*% all_changes"]
        for j in np.flatnonzero(hidden.slopes[k][:, rows].any(axis=(1, 2))).tolist():
            slopes = table.rows(signed(f"slopes{j + 1}", "slopes", k, j, rows))
            parts.append(f"({slopes} %*% all_changes) * {self.value(table, j, copies)}")
        blocks, stems = hidden.density.basis.blocks, block_stems(hidden.density.model.parameters)
        for equation in sorted({block.equation for block in blocks}):
            effects = [
                term
                for block, group, own in zip(blocks, hidden.rows.groups, stems, strict=True)
                if block.equation == equation
                for term in effect_terms(table, own, group.codes[rows], group.values[rows])
            ]
            slope = table.cells(signed(f"by_shift{equation}", "by_shift", k, rows, equation))
            parts.append(f"{slope} * ({' + '.join(effects) or 0})")
        return " - ".join(parts)

    def _by_mode(self, part: str, *place: int | slice | np.ndarray) -> list[Floats]:
        return [getattr(mode.hidden, part)[place] for mode in self.given.modes]


def write_uniforms(bugs: Builder, batches: Batches) -> None:
    """The nodes that JAGS moves, unless z's own serves."""
    if not batches.with_z:
        with bugs.loop("b", batches.count):
            bugs.add(f"u[b] ~ dunif(0, {RANGE})  # sets a batch of hidden values at once")


def write_shares(
    table: Table, batches: Batches, batch: np.ndarray, sizes: np.ndarray, seed: int
) -> str:
    """A share for each row, from the uniform of its `batch`. Those set `sizes` values in all."""
    # A value that is alone in its batch is not wound, so that the slice can close in on it.
    alone = (sizes[batch] == 1) & (not batches.with_z)
    windings = np.where(alone, 1, spaced_windings(len(batch), np.random.default_rng(seed)))
    u = "z_u" if batches.with_z else table.picked("u", "batch", batch)
    wound = table.define("wound", f"{u} * {table.column('multiplier', windings / RANGE)}")
    return table.define("share", f"{wound} - trunc({wound}) + {_HALF_STEP:.2g}")
