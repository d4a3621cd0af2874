"""Random designs with simulated data, of the small and heavily censored kind that labs have."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

FAMILIES = ["lognormal", "normal", "exponential", "weibull", "loglogistic", "gamma"]
FURTHER_FAMILIES = ["student", "poisson", "negbinomial"]


@dataclass(frozen=True)
class Design:
    formula: str
    table: pd.DataFrame
    options: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        table = self.table
        sizes = f"{table['g'].nunique()} groups, {len(table)} rows, {(~table['nd']).sum()} measured"
        return f"{self.formula.partition('~')[2]} {self.options}: {sizes}"


def random_design(seed: int, further: bool = False, most_groups: int = 200) -> Design:
    """2 to 200 groups of 1 to 20 rows, both log-uniform, and 0% to 95% censored.

    With `further`, it also draws on the other families, the model's options and a censored
    predictor.
    """
    rng = np.random.default_rng([seed, further])
    groups, most = (
        int(np.exp(rng.uniform(np.log(2), np.log(top + 1)))) for top in (most_groups, 20)
    )
    sizes = rng.integers(1, most + 1, groups) if rng.random() < 0.5 else np.full(groups, most)
    sizes[0] = max(sizes[0], 6 - sizes[1:].sum(), 2)
    g = np.repeat(np.arange(groups), sizes)
    rows = len(g)
    zone = rng.permutation(np.arange(rows) % rng.integers(2, 4))
    table = pd.DataFrame({"g": g, "x": rng.normal(size=rows), "zone": np.array([*"abc"])[zone]})
    table["lab"], table["site"] = rng.permutation(np.arange(rows) % 4), g % max(2, groups // 4)

    x, terms = table["x"].to_numpy(), ["1"]
    eta = rng.normal(0, 2) + rng.normal(0, rng.uniform(0, 1.5), groups)[g]
    if rng.random() < 0.5:
        terms, eta = [*terms, "x"], eta + rng.normal(0, 0.5) * x
    if rng.random() < 0.35:
        terms, eta = [*terms, "zone"], eta + rng.normal(0, 0.7, 3)[zone]
    structure = rng.choice(["(1 | g)", "(x || g)", "(x | g)", "lab", "site", ""], p=_STRUCTURES)
    if structure in ("lab", "site"):
        eta = eta + rng.normal(0, 0.5, groups + 4)[table[structure]]
        structure = f"(1 | g) + (1 | {structure})"
    elif "x" in structure:
        eta = eta + rng.normal(0, rng.uniform(0, 0.5), groups)[g] * x
    terms += filter(None, [structure])

    options: dict[str, Any] = {"family": str(rng.choice(FAMILIES + FURTHER_FAMILIES * further))}
    spread = np.full(rows, np.exp(rng.uniform(np.log(0.25), np.log(1.5))))
    family, option = options["family"], rng.integers(4) if further else None
    if option == 0 and family not in ("exponential", "poisson"):
        options["spread"], spread = "~ zone", spread * np.exp(rng.normal(0, 0.4, 3))[zone]
    y = _simulate(rng, family, eta, spread)
    if option == 1 and family not in ("normal", "student"):
        options["zeros"], y = True, y * (rng.random(rows) > rng.uniform(0.1, 0.5))
    share = rng.uniform(0, 0.95)
    limit = np.quantile(y, np.clip(share + rng.choice([-0.03, 0, 0.03], rows), 0, 0.97))
    if family in ("poisson", "negbinomial"):
        limit = np.ceil(limit)
    table["y"], table["nd"] = np.maximum(y, limit), y < limit
    if option == 2:
        options["weights"], table["n"] = "n", 1 + table["nd"] * rng.integers(2, size=rows)
    if option == 3:
        options["truncated"] = None, float(np.quantile(table["y"], 0.98) + 1)
        table = table[table["y"] < options["truncated"][1]]
    if further and "x" in terms and "x" not in structure and rng.random() < 0.6:
        table, terms[1] = _censor_predictor(rng, table)
    return Design(f"censored(y, left=nd) ~ {' + '.join(terms)}", table, options)


_STRUCTURES = [0.5, 0.1, 0.1, 0.08, 0.08, 0.14]


def _censor_predictor(rng: np.random.Generator, table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """10% to 80% of x: on either side, or below a limit and entered as a log."""
    sign, on_logs = [(1, True), (1, False), (-1, False)][rng.integers(3)]
    x = sign * table["x"].to_numpy()
    limit = np.quantile(x, rng.uniform(0.1, 0.8))
    values, term = (
        sign * np.maximum(x, limit),
        f"censored(x, {'left' if sign > 0 else 'right'}=x_nd)",
    )
    table = table.assign(x=np.exp(values) if on_logs else values, x_nd=x < limit)
    return table, f"log({term})" if on_logs else term


def _simulate(rng: np.random.Generator, family: str, eta: Any, spread: Any) -> Any:
    size = len(eta)
    if family in ("normal", "student"):
        return eta + spread * (
            rng.normal(size=size) if family == "normal" else rng.standard_t(4, size)
        )
    factor = {
        "lognormal": rng.lognormal(0, spread),
        "exponential": rng.exponential(1, size),
        "weibull": rng.weibull(1 / spread),
        "loglogistic": np.exp(rng.logistic(0, spread / 2)),
        "poisson": 1,
    }.get(family, rng.gamma(spread**-2, spread**2))
    if family in ("poisson", "negbinomial"):
        return rng.poisson(np.exp(eta + 2) * factor).astype(float)
    return np.exp(eta) * factor
