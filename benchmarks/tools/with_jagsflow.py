"""The whole `fit` call, from reading the formula to the diagnostics."""

from common import cpu, job, report

import jagsflow as jf

table = jf.read_table("data.csv")
options = {name: job.get(name) for name in ("draws", "cores", "seed")}
if job["draws"]:  # leave the imports out of the CPU time, as for the peers
    jf.fit(job["formula"], table, job["family"], draws=4, chains=1)
began = cpu()
fit = jf.fit(job["formula"], table, job["family"], form=job.get("form", "auto"), **options)
report(cpu() - began, *(variable.values for variable in fit.run.posterior.values()))
