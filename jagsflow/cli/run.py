"""jagsflow run"""

from pathlib import Path
from typing import Any

import click

from jagsflow.cli.options import FILE, declared, run_options
from jagsflow.cli.output import finish, held_warnings, prepare_folder
from jagsflow.core.options import SamplingOptions, picked

_OPTIONS = {
    "--data FILE": "An R dump, BUGS list, JSON, .rds or .RData file.",
    "--inits FILE ...": "One file, or one for each chain.",
    "--monitor NAMES ...": "Such as mu,b[2:3].",
    "--check/--no-check": "Check the censoring before sampling.",
    "--form [auto|written]": "The fastest equivalent program, or the text as given.",
    "--module NAME ...": "A JAGS module, such as glm.",
}


@click.command()
@click.argument("model", type=FILE)
@declared(_OPTIONS, check={"default": True}, form={"default": "auto"})
@run_options
def run(model: Path, data: Path | None, inits: tuple[Path, ...], **options: Any) -> None:
    """Run your own BUGS model."""
    import jagsflow as jf
    from jagsflow.own.text import split_names

    prepare_folder(options, model, data, *inits)
    starts = [jf.read_data(path) for path in inits]
    monitor, modules = (split_names(",".join(options[k])) or None for k in ("monitor", "module"))
    given: dict[str, Any] = {"check": options["check"], "form": options["form"], "modules": modules}
    given["chains"] = len(starts) if len(starts) > 1 else None
    given["inits"] = starts[0] if len(starts) == 1 else starts or None
    given |= picked(SamplingOptions, options)
    with held_warnings() as held:
        result = jf.sample(model, jf.read_data(data) if data else None, monitor=monitor, **given)
    finish(result, options, held)
