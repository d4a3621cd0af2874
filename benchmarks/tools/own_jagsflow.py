"""The whole `sample` call on a user's model, from reading its text to the diagnostics."""

from pathlib import Path

from common import cpu, job, report

import jagsflow as jf
from jagsflow.coda.mcmc import from_posterior

folder = Path(job["exported"])
data = jf.read_data(folder / "data.R")
jf.sample(
    "model { y ~ dnorm(m, 1)  m ~ dnorm(0, 1) }", {"y": 1}
)  # imports are left out, as R's are
options = {name: job[name] for name in ("monitor", "draws", "seed", "form")}
began = cpu()
fit = jf.sample(folder / "model.bug", data, cores=1, **options)
seconds = cpu() - began
report(seconds, from_posterior(dict(sorted(fit.run.posterior.items()))).values)
Path(job["exported"], "ran.txt").write_text(" + ".join([fit.program.form, *fit.program.modules]))
