"""The whole call for one of the models of model_kinds.py."""

from functools import partial

from common import cpu, job, report

import jagsflow as jf

call = jf.fit if isinstance(job["formula"], str) else jf.correlate
table, options = jf.read_table("data.csv"), job["options"] | {"priors": job["priors"], "cores": 1}
call = partial(call, job["formula"], table, seed=job["seed"], **options)
call(draws=4, chains=1)  # leave the imports out of the CPU time, as for the peer
began = cpu()
posterior = call(draws=job["draws"]).run.posterior
names = [*job["priors"], *(name for name in posterior if name.endswith("_effect"))]
report(cpu() - began, *(posterior[name].values for name in names))
