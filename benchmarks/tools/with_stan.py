"""CmdStan, on the marginal likelihood. `program` is censored.stan, compiled."""

import numpy as np
from cmdstanpy import CmdStanModel
from common import Prepared, cpu, job, report

data, family = Prepared(), job["family"]
values = {
    "lognormal": family == "lognormal",
    "is_gamma": family == "gamma",
    "has_sigma": family != "exponential",
    "right": job["side"] == "right",
    "centred": job["centred"],
}
values = {name: int(flag) for name, flag in values.items()}
values |= {"p": len(data.means), "groups": data.groups, "centre": data.centre}
values |= {f"{name}_m": value for name, value in data.measured.items()}
values |= {f"{name}_c": value for name, value in data.censored.items()}

model = CmdStanModel(exe_file=job["program"])
began = cpu()
fit = model.sample(
    values,
    parallel_chains=job["cores"],
    iter_warmup=400,  # as many as nutpie takes
    iter_sampling=job["draws"],
    seed=job["seed"],
    show_progress=False,
)
seconds = cpu() - began
draws = {k: v.reshape(4, job["draws"], -1) for k, v in fit.stan_variables().items() if v.size}
slopes = draws.get("theta", np.zeros((4, job["draws"], 0)))
others = [draws[name] for name in ("sigma", "sd_g", "effect") if name in draws]
report(seconds, *data.coefficients(draws["alpha"][..., 0], slopes), *others)
