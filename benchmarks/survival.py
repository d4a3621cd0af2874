"""Survival fits with the defaults, on simulated trials: what their 95% intervals cover, how often
the family turns flexible, and how often a caution on the hazard is raised.
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from harness import print_table

import jagsflow as jf

FORMULA, TIME, HORIZON = "Surv(time, cause == 1) ~ arm", 2, 5
GRID = np.linspace(0, 10, 20_001)
ALARMS = {"hazard shape", "not proportional", "no plateau"}
RATIO, CURED, RIVAL = 0.6, np.array([[0.3], [0.5]]), 0.15

# The cumulative hazard of each arm.
HAZARDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Weibull": lambda t: np.outer([1, RATIO], (t / 4) ** 1.5),
    "levelling off": lambda t: np.outer([1, RATIO], t**1.5 / (1 + t**1.5)),
    "bathtub": lambda t: np.outer([1, RATIO], 0.25 * t**0.4 + (t / 7) ** 4),
    "delayed effect": lambda t: np.array([t / 3, np.minimum(t, 1 + 0.35 * (t - 1)) / 3]),
    "cure": lambda t: -np.log(CURED + (1 - CURED) * np.exp(-(t**1.5))),
    "competing": lambda t: np.outer([1, RATIO], np.log1p((t / 3) ** 2) / 2),
}


def simulate(name: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Cause 0 is censoring, and 2 a rival with a constant hazard."""
    arm, draws = np.arange(rows) % 2, rng.exponential(size=rows)
    own = np.choose(arm, [np.interp(draws, each, GRID) for each in HAZARDS[name](GRID)])
    rival = rng.exponential(1 / RIVAL, rows) if name == "competing" else np.full(rows, np.inf)
    times = np.array([rng.uniform(5, 9, rows), own, rival])
    columns = {"time": times.min(axis=0), "cause": times.argmin(axis=0)}
    return pd.DataFrame(columns).assign(arm=np.where(arm, "b", "a"))


def judged(name: str, table: pd.DataFrame) -> dict[str, bool]:
    """Whether each interval holds the truth. Survival, cure and incidence are those of arm a."""
    fit = jf.fit(FORMULA, table, cure="~ arm" if name == "cure" else False, seed=1, cores=1)
    curves, at = np.exp(-HAZARDS[name](GRID)), {"arm": ["a"]}
    gain = HORIZON * np.diff(curves[:, GRID <= HORIZON].mean(axis=1))[0]
    figures = {
        "survival": (fit.survival(TIME, at), np.interp(TIME, GRID, curves[0])),
        "time gained": (fit.contrasts("arm", "restricted_mean", horizon=HORIZON), gain),
    }
    if name not in ("delayed effect", "cure") and len(fit.program.spec.layout.designs) == 1:
        figures["hazard ratio"] = fit.effects("hazard"), RATIO
    if name == "cure":
        figures["cured"] = fit.estimates(at=at).xs("cure_share", level=1), CURED[0, 0]
    if name == "competing":
        fits = {"own": fit, "rival": jf.fit(FORMULA.replace("1", "2"), table, seed=1, cores=1)}
        falls = -np.diff(curves[0]) * np.exp(-RIVAL * GRID[1:])
        figures["incidence"] = jf.incidence(fits, HORIZON, at), falls[GRID[1:] <= HORIZON].sum()
    found = {"flexible": fit.program.spec.family.name == "flexible"}
    found["caution"] = any(each.kind in ALARMS for each in fit.cautions)
    for figure, (intervals, truth) in figures.items():
        found[figure] = intervals["lower"].iloc[0] <= truth <= intervals["upper"].iloc[0]
    return found


def study(name: str, rows: int, simulations: int, seed: int) -> dict[str, object]:
    rng = np.random.default_rng([seed, rows, [*HAZARDS].index(name)])
    found = pd.DataFrame([judged(name, simulate(name, rows, rng)) for _ in range(simulations)])
    names = "flexible", "caution", "survival", "time gained", "hazard ratio", "cured", "incidence"
    shares = {k: f"{found[k].mean():.1%}" if k in found else "" for k in names}
    return {"Hazard": name, "Rows": rows} | shares


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=HAZARDS, help="the hazards to run")
    parser.add_argument("--rows", nargs="*", type=int, default=[100, 500])
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2027)
    given = parser.parse_args()
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    cells = [(name, rows) for name in given.only or HAZARDS for rows in given.rows]
    print_table([study(*cell, given.simulations, given.seed) for cell in cells])
