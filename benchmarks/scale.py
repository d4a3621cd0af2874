"""How time and memory grow with the rows, and how the two forms compare."""

import resource
import time
import warnings
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context

import numpy as np
import workloads
from harness import print_table

import jagsflow as jf


def ten_limits(rows: int) -> tuple[str, object]:
    rng = np.random.default_rng(1)
    limits = rng.choice(np.geomspace(0.3, 3, 10), rows)
    return "y ~ 1", {"y": jf.Censored.below(rng.lognormal(size=rows), limits)}


def regression(share: float, groups: int, rows: int) -> tuple[str, object]:
    workload = workloads.regression(share, groups, rows)
    return workload.formula, workload.table


def measure(simulate: Callable[[int], tuple[str, object]], rows: int) -> tuple[float, float]:
    """CPU seconds to a converged fit, and the process's peak memory in MB."""
    jf.fit(*simulate(1000), seed=1)  # loads the libraries
    formula, data = simulate(rows)
    began = time.process_time()
    assert jf.fit(formula, data, seed=1).converged
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def growth() -> None:
    table = []
    for name, simulate, sizes in [
        ("y ~ 1, ten limits", ten_limits, (100_000, 1_000_000)),
        ("40% censored", partial(regression, 0.4, 0), (2000, 20_000)),
        ("85% censored, groups", partial(regression, 0.85, 50), (2000, 20_000)),
    ]:
        for rows in sizes:
            with get_context("spawn").Pool(1) as process:
                seconds, memory = process.apply(measure, (simulate, rows))
            table.append({"Model": name, "Rows": f"{rows:,}", "CPU seconds": seconds, "MB": memory})
    print_table(table)


def forms() -> None:
    warnings.simplefilter("ignore", jf.ConvergenceWarning)
    table = []
    for family, rows, share, groups in [
        ("lognormal", 50, 0.4, 0),
        ("lognormal", 2000, 0.06, 0),
        ("lognormal", 2000, 0.4, 0),
        ("lognormal", 500, 0.06, 50),
        ("lognormal", 500, 0.06, 250),
        ("lognormal", 500, 0.85, 50),
        ("weibull", 200, 0.06, 0),
        ("gamma", 200, 0.4, 0),
    ]:
        formula, data = regression(share, groups, rows)
        row = {"Family": family, "Rows": rows, "Censored": f"{share:.0%}", "Groups": groups}
        for form in "marginal", "dinterval":
            jf.build(formula, data, family)  # loads the libraries
            began = time.process_time()
            fit = jf.fit(formula, data, family, form=form, draws=1000, seed=1, cores=1)
            row[form] = float(fit.summary()["ess_bulk"].min() / (time.process_time() - began))
        table.append(row)
    print("Smallest bulk ESS per CPU second")
    print_table(table)


if __name__ == "__main__":
    growth()
    forms()
