"""A program as files that rjags and the JAGS command line read."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jagsflow.bugs.samplers import module_of, samplers_off

_SCRIPT = """\
# Run from this folder: Rscript run.R
library(rjags)
{modules}read <- function(file) {{
  values <- new.env()
  sys.source(file, values)
  as.list(values, all.names = TRUE)
}}
inits <- lapply(sprintf("inits%d.R", 1:{chains}), read)
model <- jags.model("model.bug", read("data.R"), inits, n.chains = {chains}, n.adapt = 0)
invisible(adapt(model, {adapt}, end.adaptation = TRUE))
update(model, 1000)
samples <- coda.samples(model, c({monitor}), n.iter = 5000)
print(summary(samples))
"""


def rjags_script(
    code: str, modules: Sequence[str], monitor: Sequence[str], chains: int, adapt: int
) -> str:
    """R code that runs the exported files, with the same modules and samplers."""
    loaded = dict.fromkeys(map(module_of, modules))
    lines = [f"load.module({json.dumps(name)})\n" for name in loaded]
    lines += [f'set.factory("{name}", "sampler", FALSE)\n' for name in samplers_off(code, modules)]
    names = ", ".join(map(json.dumps, monitor))
    return _SCRIPT.format(modules="".join(lines), chains=chains, adapt=adapt, monitor=names)


def r_dump(values: Mapping[str, Any]) -> str:
    """R's dump format, in the dialect that JAGS reads too."""
    return "".join(f"{json.dumps(name)} <- {_literal(value)}\n" for name, value in values.items())


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value)
    array = np.asarray(value, dtype=float)
    cells = ", ".join(_number(cell) for cell in array.ravel(order="F").tolist())
    if array.ndim > 1:
        return f"structure(c({cells}), .Dim = c({', '.join(map(str, array.shape))}))"
    return f"c({cells})" if array.ndim else cells


def _number(value: float) -> str:
    text = repr(value).removesuffix(".0")
    return {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}.get(text, text)
