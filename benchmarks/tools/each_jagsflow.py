"""`fit_each` in a new process: every group converged, with its estimates."""

import time

import pandas as pd
from common import job

from jagsflow import fit_each

table, began = pd.read_csv("data.csv"), time.perf_counter()
fits = fit_each(job["formula"], table, "site", seed=1, cores=job["cores"])
seconds = time.perf_counter() - began
assert not fits.failures
print(seconds, fits.summary().groupby("site")["ess_bulk"].min().median())
