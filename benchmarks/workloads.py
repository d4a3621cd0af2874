"""The data that the speed benchmarks fit. All are simulated, unless real files are supplied."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

CLASSIC = Path(__file__).parent.parent / "models" / "classic" / "results.csv"


@dataclass(frozen=True)
class Workload:
    """`table` has the response `y`, its flag `censored`, predictors x1, x2, ... and maybe `g`."""

    family: str
    side: str
    table: pd.DataFrame

    @property
    def formula(self) -> str:
        terms = ["1", *self.table.filter(like="x"), *["(1 | g)"] * ("g" in self.table)]
        return f"censored(y, {self.side}=censored) ~ {' + '.join(terms)}"


def classic() -> Workload:
    text = pd.read_csv(CLASSIC)["x"]
    return _workload("exponential", "left", text.str.lstrip("<").astype(float), text.str[0] == "<")


def regression(
    share: float, groups: int = 0, rows: int = 2000, predictors: int = 5, family: str = "lognormal"
) -> Workload:
    """With correlated predictors, and three limits that censor `share` of the rows."""
    rng = np.random.default_rng(1)
    x = 2 + rng.normal(size=(rows, predictors)) + rng.normal(size=(rows, 1))
    slopes = np.resize([0.5, -0.3, 0.2, 0, 0.1], predictors) * min(1, 5 / predictors)
    g = rng.integers(max(groups, 1), size=rows)
    effects = rng.normal(0, 0.5 * bool(groups), max(groups, 1))
    noise = np.log(rng.gamma(2, 1 / 2, rows)) if family == "gamma" else rng.normal(size=rows)
    y = np.exp(x @ slopes + effects[g] + noise)
    limit = rng.choice(np.quantile(y, [share - 0.05, share, share + 0.05]), rows)
    workload = _workload(family, "left", np.maximum(y, limit), y < limit, x)
    if groups:
        workload.table["g"] = pd.factorize(g, sort=True)[0] + 1
    return workload


def tcereg(folder: Path | None) -> Workload:
    if folder:
        d = pd.read_csv(folder / "tcereg.csv")
        x = d[["PopDensity", "PctIndLU", "Depth"]]
        return _workload("lognormal", "left", d["TCEConc"], d["TCECen"], x)
    rng = np.random.default_rng(1)
    x = rng.gamma(2, [2.5, 2.5, 70], (247, 3))
    y = np.exp(-2.9 + x @ [0.25, 0.04, -0.004] + rng.normal(0, 2.8, 247))
    limit = rng.choice([1, 3, 5], 247, p=[0.8, 0.1, 0.1])
    return _workload("lognormal", "left", np.maximum(y, limit), y < limit, x)


def lung(folder: Path | None) -> Workload:
    if folder:
        d = pd.read_csv(folder / "lung.csv")
        return _workload("weibull", "right", d["time"], d["status"] == 1, d[["age", "sex"]])
    rng = np.random.default_rng(1)
    x = np.column_stack([rng.normal(62, 9, 228).round(), rng.integers(1, 3, 228)])
    time, end = np.exp(6.3 + x @ [-0.012, 0.38]) * rng.weibull(1.3, 228), rng.uniform(90, 1100, 228)
    return _workload("weibull", "right", np.minimum(time, end), time > end, x)


def programme(groups: int) -> pd.DataFrame:
    """Lognormal groups of 50 rows, each with its own level, spread and 20% to 60% censored."""
    rng = np.random.default_rng(1)
    y = rng.lognormal(rng.normal(0, 1, groups), rng.uniform(0.5, 1.5, groups), (50, groups)).T
    limit = np.sort(y)[np.arange(groups), rng.integers(10, 31, groups), None] * 0.999
    columns = {"y": np.maximum(y, limit).ravel(), "censored": (y < limit).ravel().astype(int)}
    return pd.DataFrame({"site": np.repeat(np.arange(groups), 50)} | columns)


def _workload(family: str, side: str, y: object, censored: object, x: object = None) -> Workload:
    table = pd.DataFrame(x).astype(float) if x is not None else pd.DataFrame()
    table.columns = [f"x{k + 1}" for k in range(table.shape[1])]
    return Workload(family, side, table.assign(y=y, censored=np.asarray(censored, dtype=int)))
