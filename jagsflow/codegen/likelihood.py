"""The rows in the marginal form. Censoring and truncation wrap any family's terms here."""

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.codegen.nodes import group_stems, write_other_parameters
from jagsflow.codegen.pooling import Arrangement, Block, Latent, ResidualRows
from jagsflow.laplace.density import LogPosterior

_HEADINGS = {
    "exact": "Measured rows",
    "between": "What the measured rows say about each group",
    "left": "Rows below a limit",
    "right": "Rows above a limit",
    "interval": "Rows between two limits",
}


class LikelihoodWriter:
    """`move` is the node with the coefficients' change from those that the tables assume."""

    def __init__(self, bugs: Builder, density: LogPosterior, rows: Arrangement, move: str) -> None:
        self.bugs, self.density, self.rows, self.move = bugs, density, rows, move
        self.family, self.stems = density.spec.family, group_stems(density.layout)
        self.varying = density.rows.encoded.others.keys()
        scaled = self.family.scaled
        # One spread for all rows is cheapest applied before they are multiplied out.
        self.early = " / spread_value" if scaled and "spread" not in self.varying else ""

    def write(self) -> list[str]:
        """Return the costs that no batch of rows pays for itself."""
        bugs, rows = self.bugs, self.rows
        bugs.section(
            "Each table of rows, times to_residual, gives residuals. Equal rows are merged."
        )
        layout, profiles = self.density.layout, self.density.layout.rows.others
        first = np.unique(self.density.places, return_index=True)[1][rows.profiles]
        values = write_other_parameters(bugs, layout, {k: x[first] for k, x in profiles.items()})
        bugs.add(f"to_residual <- c(1, {self.move}){self.early}")
        costs = [cost for block in rows.blocks for cost in self._write_block(block)]
        if rows.latent:
            self._write_latent(rows.latent)
        gap = bugs.given("gap", rows.gap) if rows.gap.any() else "0"
        for name, count, text in [
            ("densities", rows.densities, self.family.marginal.normaliser),
            ("true_zeros", rows.zeros, "-log({zero})"),
        ]:
            if text and count.any():
                cost = f"{bugs.given(name, count)} * ({text.format(gap=gap, **values)})"
                costs.append(f"sum({cost})" if len(count) > 1 else cost)
        return costs

    def _write_block(self, block: Block) -> list[str]:
        bugs, name, rows = self.bugs, block.name, block.rows
        heading = (
            "The probability of being in the data"
            if block.divides
            else _HEADINGS[name.rpartition("_")[2]]
        )
        pooled = block.kind == "exact" and self.family.marginal.pooling
        bugs.section(heading + (", as sufficient statistics" if pooled else ""))
        if len(block.firsts) == 1 and not rows.codes.shape[1]:
            cost = bugs.define(f"{name}_cost", self._cost(block, ""))
            return [f"-{cost}" if block.divides else cost]

        # A node for each batch, so that a change in some effects recomputes their rows alone.
        first = bugs.given(f"{name}_from", block.firsts + 1)
        last = bugs.given(f"{name}_to", np.append(block.firsts[1:], len(rows)))
        zero = bugs.given(f"{name}_zero", np.zeros(len(block.firsts)))
        with bugs.loop("j", len(block.firsts)):
            cost = self._cost(block, f"{first}[j]:{last}[j]")
            bugs.add(f"{zero}[j] ~ dpois({f'ceiling - ({cost})' if block.divides else cost})")
        return []

    def _cost(self, block: Block, span: str) -> str:
        name, rows = block.name, block.rows
        values = self._values(name, rows, span, block.firsts)

        def column(part: str, cells: np.ndarray) -> str:
            return self.bugs.given(f"{name}_{part}", cells) + (f"[{span}]" if span else "")

        if self.family.support.discrete:
            values["eta"] = f"(-{values['t']})"
            values["t"] = column("y", rows.upper if block.kind == "left" else rows.lower)
            if block.kind == "interval":
                values["upper"] = column("upper", rows.upper)
        else:
            width = ""
            if block.kind == "interval":
                scale = f" / {values['spread']}" if self.family.scaled else ""
                width = f"{column('width', rows.upper - rows.lower)}{scale}"
            if block.flush:
                values["t"] = self._within_reach(block, values["t"], width, span)
            values["upper"] = f"({values['t']} + {width})"
        counts = column("count", rows.count) if (rows.count > 1).any() else None
        # Under truncation, rows and windows can both be improbable where the posterior is high.
        return self.family.marginal.cost(
            block.kind, values, counts, bool(self.density.rows.seen.window)
        )

    def _within_reach(self, block: Block, t: str, width: str, span: str) -> str:
        """The residuals, held where the end that a row shares with its window would underflow."""
        assert self.family.marginal.far_residuals
        low, high = self.family.marginal.far_residuals
        bound, sign = (f"{high}", ">") if block.flush < 0 else (f"{low} - {width or 0}", "<")
        node = f"{block.name}_held{f'[{span}]' if span else ''}"
        return self.bugs.define(node, f"ifelse({t} {sign} {bound}, {bound}, {t})")

    def _values(
        self, name: str, rows: ResidualRows, span: str, firsts: np.ndarray
    ) -> dict[str, str]:
        """Define these rows' residuals, `t`. Return that node and the other parameters' by role."""
        bugs, cells = self.bugs, f"[{span}]" if span else ""
        values = {each.role: f"{each.role}_value" for each in self.family.parameters[1:]}
        for role in self.varying:
            values[role] += f"[{bugs.given(f'{name}_profile', rows.profile + 1)}{cells}]"
        table = bugs.given(f"{name}_rows", np.column_stack([rows.residual, -rows.x]))
        parts, slopes = (
            [f"{table}{f'[{span}, ]' if span else ''} %*% to_residual"],
            iter(rows.slopes.T),
        )
        for k, (stems, codes) in enumerate(zip(self.stems, rows.codes.T, strict=False), start=1):
            shared = (
                np.minimum.reduceat(codes, firsts) == np.maximum.reduceat(codes, firsts)
            ).all()
            level = bugs.given(f"{name}_level{k}", 1 + (codes[firsts] if shared else codes))
            for stem, slope in zip(stems, slopes, strict=False):
                parts.append(f"{stem}_effect[{level}{'[j]' if shared else cells}]{self.early}")
                if (slope != 1).any():
                    parts[-1] += f" * {bugs.given(f'{name}_slope_of_{stem}', slope)}{cells}"
        residual = " - ".join(parts)
        if self.family.scaled and not self.early:
            residual = f"({residual}) / {values['spread']}"
        return values | {"t": bugs.define(f"{name}_t{cells}", residual)}

    def _write_latent(self, latent: Latent) -> None:
        bugs, size = self.bugs, len(latent.rows)
        bugs.section("Rows whose probability JAGS cannot compute keep a latent value.")
        with bugs.loop("j", size):
            values = self._values("latent", latent.rows, "j", np.arange(size))
            scale = f" / {values['spread']}" if self.family.scaled else ""
            excess = f"{bugs.given('latent_step', latent.step)}[j] * excess[j]{scale}"
            marginal, t = self.family.marginal, f"({values['t']} + {excess})"
            cost = marginal.exact.format(**values | {"t": t}) + f" - {t}" * marginal.less_t
            bugs.add(
                f"excess[j] ~ dunif(0, {bugs.given('latent_room', latent.room)}[j])",
                f"{bugs.given('latent_zero', np.zeros(size))}[j] ~ dpois({cost})",
            )
