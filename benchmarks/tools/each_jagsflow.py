"""`fit_each` in a new process: every group converged, with its estimates."""

import pandas as pd
from common import job

import jagsflow as jf

fits = jf.fit_each(job["formula"], pd.read_csv("data.csv"), "site", seed=1, cores=job["cores"])
assert not fits.failures
fits.summary().to_csv("summary.csv")
