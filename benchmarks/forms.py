"""How the marginal and dinterval forms compare."""

import time
import warnings

import workloads
from harness import print_table

import jagsflow as jf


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
        workload = workloads.regression(share, groups, rows)
        formula, data = workload.formula, workload.table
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
    forms()
