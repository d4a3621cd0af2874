"""jagsflow run"""

import re
from pathlib import Path
from typing import Any

import click

from jagsflow.cli.options import FILE, json_option, output_options, sampling, sampling_options
from jagsflow.cli.output import finish, held_warnings, prepare_folder


@click.command()
@click.argument("model", type=FILE)
@click.option("--data", type=FILE, help="An R dump, BUGS list, JSON, .rds or .RData file.")
@click.option("--inits", type=FILE, multiple=True, help="One file, or one for each chain.")
@click.option("--monitor", multiple=True, metavar="NAMES", help="Such as mu,b[2:3].")
@click.option("--check/--no-check", default=True, help="Check the censoring before sampling.")
@sampling_options
@output_options
@json_option
def run(model: Path, data: Path | None, inits: tuple[Path, ...], **options: Any) -> None:
    """Run your own BUGS model."""
    import jagsflow as jf

    prepare_folder(options, model, data, *inits)
    starts = [jf.read_data(path) for path in inits]
    names = re.findall(r"(?:[^,\s\[]|\[[^\]]*\]?)+", ",".join(options["monitor"]))
    with held_warnings() as held:
        result = jf.sample(
            model,
            jf.read_data(data) if data else None,
            starts[0] if len(starts) == 1 else starts or None,
            names or None,
            check=options["check"],
            **dict[str, Any]({"chains": len(starts)} if len(starts) > 1 else {})
            | sampling(options),
        )
    finish(result, options, held)
