"""What the commands read, print and write. Importing this loads the library."""

import ctypes
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click
import pandas as pd

import jagsflow as jf
from jagsflow.cli.options import Options, input_files
from jagsflow.fitted import Fit
from jagsflow.report.account import Account
from jagsflow.report.answer import Answer
from jagsflow.report.folder import check_folder, write_folder
from jagsflow.report.question import Question
from jagsflow.report.text import as_text, cautions_of, paragraphs, plain_notes

NOT_CONVERGED = 3


def read_file(options: Options) -> pd.DataFrame:
    """The table in FILE, read as the options say."""
    reading = {name: options[name] for name in ("sheet", "decimal", "dayfirst", "encoding")}
    if not options["wqp"]:
        return jf.read_table(options["file"], **reading)
    from jagsflow.data.wqp import account

    table = jf.read_wqp(options["file"], **reading)
    click.echo("\n".join(account(table)), err=True)
    return table


def fit_and_show(
    work: Callable[[], Fit], options: Options, question: Question | None = None
) -> None:
    """Refuse an unusable --out before the `work` samples, and then give out its results.

    Warnings are held back meanwhile, so that those which the results repeat are said only once.
    """
    if out := options["out"]:
        tables = question.tables if question else []
        check_folder(out, options["overwrite"], input_files(options), tables)
    held, text = list[str | None](), ""
    try:
        with jags_off_stdout(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: held.append(str(message))
            fit = work()
            answer = Answer(fit, question) if question else None
        held += fit.run.failure, *(cautions := cautions_of(fit, answer))
        text = "" if options["json"] else as_text(paragraphs(fit, cautions, answer))
    finally:
        for message in dict.fromkeys(each for each in held if each and each not in text):
            click.echo(f"Warning: {message}", err=True)
    print_result(text or _as_json(fit, answer))  # first, so that a full disk loses no answer
    if out:
        source = options["file"].name if "file" in options else None
        page = write_folder(fit, fit.save, answer, out, options["overwrite"], source)
        click.echo(f"The report is {page}", err=True)
    if not fit.converged:
        click.echo("Exit status 3: the chains did not converge.", err=True)
        click.get_current_context().exit(NOT_CONVERGED)


@contextmanager
def jags_off_stdout() -> Iterator[None]:
    """JAGS prints from C, past `sys.stdout`. Here and in workers, that goes to standard error."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


def print_result(text: str) -> None:
    """To standard output, which may be a full disk."""
    try:
        click.echo(text)
    except BrokenPipeError:  # as after `| head`, which click ends quietly
        raise
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or Python would try the rest again as it exits
        raise jf.JagsflowError(
            f"Cannot write the output: {error.strerror}. Send it to a place that has free space."
        ) from error


def _as_json(fit: Fit, answer: Answer | None) -> str:
    result: dict[str, Any] = {"converged": fit.converged}
    if answer:
        result |= {"answer": Account(answer).sentences, "cautions": answer.cautions}
        result |= {"family": answer.spec.family.name, "unit": answer.spec.unit}
        result |= {"threshold": answer.threshold, "level": answer.question.level}
        result |= {name: _as_mapping(table.frame()) for name, table in answer.tables.items()}
    notes = [*plain_notes(fit), *cautions_of(fit, answer)]
    notes += [note for each in answer.notes.values() for note in each] if answer else []
    result |= {"summary": _as_mapping(fit.summary()), "notes": notes}
    return json.dumps(result | {"seed": fit.run.settings.seed}, allow_nan=False)


def groups_as_json(fits: Any) -> str:
    """A list of records for each table of a batch's `Fits`."""
    tables = fits.tables() | {"effects": fits.effects()}
    records = {k: _plain(each.reset_index()).to_dict("records") for k, each in tables.items()}
    return json.dumps({"by": fits.by, "seed": fits.seed} | records, default=str)


def _as_mapping(table: pd.DataFrame) -> dict[str, Any]:
    """Nested as the index is."""
    if table.index.nlevels > 1:
        return {key: _as_mapping(table.loc[key]) for key in table.index.unique(0)}
    return _plain(table).to_dict(orient="index")


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """JSON has no NaN or infinity: those become null."""
    cells = table.astype(object)
    return cells.mask(cells.isna() | cells.isin([float("inf"), -float("inf")]), None)
