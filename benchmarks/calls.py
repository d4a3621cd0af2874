"""Every public call and command, at a usual size and at ten times that: time and peak memory."""

import argparse
import ctypes
import gc
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import workloads
from harness import print_table

import jagsflow as jf
from jagsflow import rjags

type Calls = dict[str, Callable[[], Any]]

OWN_MODEL = """model {
  for (i in 1:N) { above[i] ~ dinterval(y[i], limit[i]); y[i] ~ dlnorm(a + b * x[i], tau) }
  a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); tau ~ dgamma(0.01, 0.01)
}"""


def fit(workload: workloads.Workload, **options: Any) -> jf.Fit:
    return jf.fit(workload.formula, workload.table, workload.family, seed=1, cores=1, **options)


def fits(scale: int) -> Calls:
    rows, rng = 2000 * scale, np.random.default_rng(1)
    plain, low = workloads.regression(0.4, rows=rows), rng.lognormal(size=5000 * scale)
    intervals = {"low": low, "high": low * rng.uniform(1.1, 2, len(low))}
    wide = plain.table.join(pd.DataFrame(rng.normal(size=(rows, 840))).add_prefix("w"))
    limits = rng.choice(np.geomspace(0.3, 3, 10), 50 * rows)
    many = {"y": jf.Censored.below(rng.lognormal(size=len(limits)), limits)}
    programme = workloads.programme(20 * scale)
    return {
        "fit": partial(fit, plain),
        "fit, a group for each 40 rows": partial(fit, workloads.regression(0.4, 50 * scale, rows)),
        "fit, 85% censored, with groups": partial(
            fit, workloads.regression(0.85, 50 * scale, rows)
        ),
        "fit, `y ~ 1` on 50 times the rows": partial(jf.fit, "y ~ 1", many, seed=1, cores=1),
        'fit, `family="auto"` on a tenth': partial(
            jf.fit, plain.formula, plain.table[: rows // 10], "auto", seed=1, cores=1
        ),
        "build": partial(jf.build, plain.formula, plain.table),
        "build, beside 840 other columns": partial(jf.build, plain.formula, wide),
        "build, 2.5 intervals a row": partial(
            jf.build, "interval(low, high) ~ 1", intervals, form="marginal"
        ),
        "mle": partial(jf.mle, plain.formula, plain.table),
        "fit_each, a group for each 100": partial(
            jf.fit_each, "censored(y, left=censored) ~ 1", programme, "site", seed=1, cores=1
        ),
    }


def results(scale: int, folder: Path) -> Calls:
    table = workloads.regression(0.4, rows=2000 * scale).table
    table["zone"] = np.resize(["a", "b", "c"], len(table))
    formula = "censored(y, left=censored) ~ x1 + x2 + zone"
    done, other = (jf.fit(formula, table, name, seed=1) for name in ("lognormal", "weibull"))
    gamma = workloads.regression(0.4, 50, 500, family="gamma")
    grouped, saved = fit(gamma), done.save(folder / "fit.nc")

    def fresh(name: str, *arguments: Any, of: jf.Fit = done, **options: Any) -> Callable[[], Any]:
        """A copy has cached nothing."""
        return lambda: getattr(type(of)(of.program, of.run), name)(*arguments, **options)

    plain = ["summary", "effects", "kaplan_meier", "sensitivity", "predict", "impute", "loo"]
    return {name: fresh(name) for name in [*plain, "dic", "to_coda", "plot"]} | {
        "estimates": fresh("estimates", 10),
        "fit, a grouped gamma of 500 rows": partial(fit, gamma),
        "its estimates, `at=` 100 rows": fresh(
            "estimates",
            at=gamma.table.drop(columns="g").sample(100 * scale, replace=True),
            of=grouped,
        ),
        "contrasts": fresh("contrasts", "zone"),
        "prediction_limit": fresh("prediction_limit", 4, "1-of-3"),
        "exposure": fresh("exposure", 10),
        "survival": fresh("survival", [1, 2, 5]),
        "restricted_mean": fresh("restricted_mean", 5),
        "printing a fit": fresh("__repr__"),
        "idata": lambda: type(done)(done.program, done.run).idata,
        "compare": partial(jf.compare, {"lognormal": done, "weibull": other}),
        "extend, by 400": fresh("extend", 400),
        "report": fresh("report", folder / "report.html", overwrite=True),
        "save": fresh("save", folder / "again.nc"),
        "load": partial(jf.load, saved),
    }


def own_models(scale: int) -> Calls:
    table = workloads.regression(0.4, rows=200 * scale).table
    hidden = table["censored"] == 1
    data = {"N": len(table), "x": table["x1"] - 2, "y": table["y"].mask(hidden)}
    data |= {"limit": table["y"].where(hidden, 0), "above": 1 - hidden}
    start = {"y": table["y"].where(hidden) / 2}

    def as_in_r() -> Any:
        model = rjags.jags_model(OWN_MODEL, data, start, n_chains=4, quiet=True)
        return rjags.summary(rjags.coda_samples(model, ["a", "b", "tau"], 1000))

    return {
        "sample, on a tenth": partial(jf.sample, OWN_MODEL, data, seed=1, cores=1),
        "rjags's calls, on a tenth": as_in_r,
    }


def files(scale: int, folder: Path) -> Calls:
    rng = np.random.default_rng(1)
    long, plain, sites = (folder / f"{name}.csv" for name in ("long", "plain", "sites"))
    long.write_text("\n".join(["y", *rng.choice(["<1", "1.5", "2.7", "12"], 450_000 * scale)]))
    (workload := workloads.regression(0.4, rows=2000 * scale)).table.to_csv(plain, index=False)
    workloads.programme(20 * scale).to_csv(sites, index=False)
    one = ["fit", plain, workload.formula, "--seed=1", "--cores=1"]
    each = ["fit", sites, "censored(y, left=censored) ~ 1", "--by=site", "--seed=1", "--cores=1"]
    return {
        "read_table, 225 times the rows": partial(jf.read_table, long),
        "`jagsflow code`": partial(command, "code", plain, workload.formula),
        "`jagsflow fit`": partial(command, *one),
        "`jagsflow fit --out`": partial(command, *one, "--out", folder / "one"),
        "`jagsflow fit --by`": partial(command, *each),
        "`jagsflow fit --by --out`": partial(command, *each, "--out", folder / "each"),
    }


def command(*arguments: object) -> float:
    """Return its peak memory in MB. `time` starts it afresh, without this process's own."""
    words = ["time", "-f", "%M", sys.executable, "-m", "jagsflow", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) / 1024


def memory(field: str) -> float:
    (size,) = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(size) / 1024


def measure(call: Callable[[], Any]) -> tuple[float, float]:
    """Seconds, and the most memory in MB that it added. For a command, all of its memory."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = memory("VmRSS"), time.perf_counter()
    found = call()
    is_command = getattr(call, "func", None) is command
    return time.perf_counter() - began, found if is_command else memory("VmHWM") - before


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the calls to time")
    pattern, rows = parser.parse_args().only, dict[str, dict[str, object]]()
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    # The first pass loads the libraries.
    for scale in 1, 1, 10:
        with TemporaryDirectory() as name:
            folder = Path(name)
            calls = fits(scale) | results(scale, folder) | own_models(scale) | files(scale, folder)
            for title in filter(re.compile(pattern).search, calls):
                seconds, megabytes = measure(calls[title])
                row = rows.setdefault(title, {"Call": title})
                row |= {f"{2000 * scale:,} rows": seconds, f"MB, {scale}x": round(megabytes)}
    print_table(list(rows.values()))
