"""Serial correlation in the marginal form: the rows' normal scores, and their joint density.

A hidden score is a quantile of a normal inside its bounds. That normal is the score's law given the
one before it, times what the later rows say, so that the quantile says nearly nothing about the
parameters (see `Chain.proposed`). Scores that lie equally deep in their runs are one vector.
"""

from dataclasses import dataclass, replace

import numpy as np

from jagsflow.codegen.blocking import Batches
from jagsflow.codegen.hidden_values import write_shares, write_uniforms
from jagsflow.codegen.likelihood import ResponseWriter
from jagsflow.codegen.pooling import ResidualRows
from jagsflow.codegen.tables import Table, firsts_of
from jagsflow.model.hidden.chain import NEAR_ONE, Chain
from jagsflow.model.terms.serial import NAMES, Series


@dataclass(eq=False)
class SerialWriter:
    """`scores` has each row's value or bound, any other ends of intervals, then the hidden scores.

    The `chain` is that of the mode.
    """

    response: ResponseWriter
    series: Series
    chain: Chain
    batches: Batches

    def __post_init__(self) -> None:
        self.bugs, chain, batch = self.response.bugs, self.chain, self.batches.of_copy
        self.hidden = np.lexsort((chain.depths, batch, ~chain.hidden))[: chain.hidden.sum()]
        self.has_intervals = bool((np.isfinite(chain.lower + chain.upper) & chain.hidden).any())
        self.start = len(batch) * (1 + self.has_intervals)
        self.places = np.arange(len(batch))
        self.places[self.hidden] = self.start + np.arange(len(self.hidden))
        # A series' first row has a link of 0, to its own bound.
        is_start = self.series.gaps == np.inf
        self.before = np.where(is_start, np.arange(len(batch)), np.roll(self.places, 1))
        self.gaps, self.kinds = np.unique(self.series.gaps, return_inverse=True)

    def write(self, rows: ResidualRows) -> list[str]:
        """Return the costs that no batch pays for itself. Measured rows have paid their own."""
        bugs, firsts = self.bugs, firsts_of(self.batches.of_copy)
        bugs.section("Serial correlation: the rows' normal scores, in order of time.")
        write_uniforms(bugs, self.batches)
        steps = bugs.given("serial_gaps", self.gaps[self.series.size - 1 : -1])
        links = [*NAMES[1 : self.series.size], f"pow({NAMES[0]}, {steps})", "0"]
        bugs.add(f"links <- c({', '.join(links)})", "link_precisions <- 1 / (1 - links * links)")
        self._write_scores(Table(bugs, "serial", firsts, len(rows)), rows, 0)
        if self.has_intervals:
            widths = np.nan_to_num(rows.upper - rows.lower, posinf=0)
            ends = replace(rows, residual=rows.residual + widths)
            self._write_scores(Table(bugs, "serial_upper", firsts, len(rows)), ends, len(rows))
        costs = self._write_hidden() if len(self.hidden) else []

        table = Table(bugs, "serial", firsts, len(rows))
        with table.loop():
            own = table.define("own", table.picked("scores", "place", self.places))
            before = table.picked("scores", "before", self.before)
            news = table.define(
                "news", f"{own} - {table.picked('links', 'kind', self.kinds)} * {before}"
            )
            cost = f"inprod({news}, {news} * {table.picked('link_precisions', 'kind', self.kinds)})"
            cost += f" - inprod({own}, {own} * {table.column('measured', ~self.chain.hidden)})"
            costs += table.pay(f"({cost}) / 2", "ceiling")
        counts = bugs.given("link_counts", np.bincount(self.kinds))
        return [*costs, f"-inprod({counts}, log(link_precisions)) / 2"]

    def _write_scores(self, table: Table, rows: ResidualRows, start: int) -> None:
        family = self.response.family
        with table.loop():
            score = (values := self.response.values(table, rows))["t"]
            if not family.normal:
                below = family.term("left", rows.upper).probability.format(**values)
                score = f"qnorm(({below}) * {1 - NEAR_ONE} + 1e-300, 0, 1)"
            self.bugs.add(f"scores[{table.span_from(start)}] <- {score}")

    def _write_hidden(self) -> list[str]:
        """Scores are measured from one bound, in the direction that makes it an upper one."""
        bugs, chain, rows, size = self.bugs, self.chain, self.hidden, len(self.places)
        batch, after = self.batches.of_copy[rows], (rows + 1) % size
        flipped = chain.lower[rows] > -chain.upper[rows]
        ends = rows + size * self.has_intervals * np.array([~flipped, flipped])
        # What is ahead says this much, and moves with the next row's own bound.
        told = 1 - chain.from_ahead.variance
        rest = chain.from_ahead.mean - told * chain.bound

        bugs.section("The censored rows' scores, as quantiles inside their bounds.")
        table = Table(bugs, "hidden", firsts_of(batch), len(rows))
        with table.loop():
            link = table.picked("links", "kind", self.kinds[rows])
            onward = table.picked("links", "next_kind", self.kinds[after])
            own = table.picked("link_precisions", "kind", self.kinds[rows])
            weight = table.column("told", told[after])
            later = table.define("later", f"1 / (1 - {onward} * {onward} * {weight})")
            sd = table.define("sd", f"1 / sqrt({own} + {later} - 1)")
            step = table.define("step", f"{sd} * {table.column('sign', 1 - 2.0 * flipped)}")
            ahead = f"{weight} * {table.picked('scores', 'next', after)}"
            ahead += f" + {table.column('rest', rest[after])}"
            bound = table.define("bound", table.picked("scores", "end", ends[0]))
            table.define("lift", f"{bound} / {step} - ({ahead}) * {onward} * {later} * {step}")
            table.define("pull", f"{link} * {own} * {step}")
            write_shares(table, self.batches, batch, np.bincount(batch), seed=1)
            if self.has_intervals:
                width = f"abs({bound} - {table.picked('scores', 'far_end', ends[1])}) / {sd}"
                is_open = np.isinf(chain.upper - chain.lower)[rows]
                table.define("width", f"{width} + {table.column('open', 1e100 * is_open)}")
            mass, score = f"hidden_mass[{table.span}]", f"hidden_score[{table.span}]"
            cost = f"-sum(log({mass} * {sd})) - inprod({score}, {score}) / 2"
            costs = table.pay(cost, "ceiling")
        self._write_layers(firsts_of(batch * size + chain.depths[rows]))
        return costs

    def _write_layers(self, firsts: np.ndarray) -> None:
        table = Table(self.bugs, "layer", firsts, len(self.hidden))
        lift, pull, share, width, mass, score, bound, step = (
            f"hidden_{part}[{table.span}]"
            for part in ["lift", "pull", "share", "width", "mass", "score", "bound", "step"]
        )
        with table.loop():
            before = table.picked("scores", "before", self.before[self.hidden])
            top = table.define("top", f"{lift} - {pull} * {before}")
            whole, below = f"pnorm({top}, 0, 1)", ""
            if self.has_intervals:
                below = table.define("below", f"pnorm({top} - {width}, 0, 1)")
                whole, below = f"abs({whole} - {below})", f"{below} + "
            self.bugs.add(
                f"{mass} <- {whole}",
                f"{score} <- qnorm({below}{share} * {mass}, 0, 1)",
                f"scores[{table.span_from(self.start)}] <- {bound} - {step} * ({top} - {score})",
            )
