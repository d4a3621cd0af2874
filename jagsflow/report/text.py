"""A fit as people read it, in a terminal or a notebook."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from html import escape
from itertools import islice
from typing import Any

import pandas as pd

from jagsflow.core.errors import Caution, count, listing
from jagsflow.model.priors import Prior
from jagsflow.report.account import Account
from jagsflow.report.answer import HEADINGS, Answer
from jagsflow.report.cautions import mostly_censored
from jagsflow.report.question import Question
from jagsflow.report.wording import cells_of, row_label
from jagsflow.results.averaging import model_name
from jagsflow.results.inference import Inference
from jagsflow.results.summary import parameter_summary
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS

type Paragraph = Sequence[str | pd.DataFrame]

_MOST_ROWS = 60  # of a table in a terminal; the files have all
_MOST_PARAMETERS = 60  # about a page
_STYLES = {"sd": ".3g", "mcse_mean": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}


def cautions_of(fit: Inference, answer: Answer | None = None) -> tuple[Caution, ...]:
    """Those of the `answer`, or else of the plainest question."""
    if fit.program.spec:
        return (answer or Answer(fit, Question())).cautions
    return tuple(note for note in fit.program.notes if isinstance(note, Caution))


def paragraphs(
    fit: Inference, cautions: Sequence[Caution], answer: Answer | None = None
) -> list[Paragraph]:
    """The model and its parameters, after the `answer` if there is one."""
    table, footnotes = parameter_table(fit)
    warned = [f"Caution: {text}" for text in cautions]
    parts: list[Paragraph] = [[fit.run.failure] if fit.run.failure else []]
    parts += [Account(answer).sentences, warned] if answer else []
    parts += [[*_title(fit), *plain_notes(fit)], [] if answer else warned]
    notes, tables = (answer.notes, worded_tables(answer)) if answer else ({}, {})
    if answer and not (answer.is_plain or any(answer.kaplan_meier.text["disagrees"])):
        del tables["kaplan_meier"]  # a check that nobody asked for, and that found nothing
    for name, worded in tables.items():
        more = len(worded) - _MOST_ROWS
        cut = [f"{count(more, 'more row')}: see --out or --json."] if more > 0 else []
        period = ", over the whole period" * (name == "estimates" and "current_levels" in tables)
        parts.append([f"{HEADINGS[name]}{period}:", worded[:_MOST_ROWS], *cut, *notes[name]])
    return list(filter(None, [*parts, [table, *footnotes], _priors(fit), run_lines(fit)]))


def worded_tables(answer: Answer) -> dict[str, pd.DataFrame]:
    """The verdicts are left to the sentences, and what nobody asked for is kept short."""
    level, floor, found = answer.question.level, answer.spec.family.support.floor, {}
    unwanted = [] if answer.is_plain else ["gm", "gsd"]
    for name, table in answer.tables.items():
        if name != "verdicts":
            rows = [cells_of(name, key[-1], row, level, floor) for key, row in table.items()]
            worded = without_blanks(rows, table.frame().index)
            worded = worded[[name != "estimates" or each not in unwanted for each in table.labels]]
            worded = worded.rename(index=partial(row_label, table.names[-1]), level=-1)
            found[name] = worded.rename_axis([None] * len(table.names))
    return found


def without_blanks(rows: list[dict[str, str]], index: pd.Index | None = None) -> pd.DataFrame:
    """Rows of text as a table, less the columns that are blank in every row."""
    found = pd.DataFrame(rows, index).fillna("")
    return found.loc[:, (found != "").any()]


def parameter_table(fit: Inference) -> tuple[pd.DataFrame, list[str]]:
    """Each row to the third digit of its sd, and lines on what the table leaves out."""
    summary, spec = parameter_summary(fit.run), fit.program.spec
    left_out = Counter({"more row": 0 if spec else len(summary) - _MOST_PARAMETERS})
    for block in spec.parameters.blocks if spec else []:
        left_out["smooth coefficient" if block.group.is_smooth else "group effect"] += block.size
    rows = len(summary) - (+left_out).total()

    def cells(row: dict[str, Any]) -> dict[str, str]:
        size = max(abs(row["mean"]), row["sd"])
        exponents = [int(f"{x:e}".partition("e")[2] or 0) for x in (size, row["sd"] or size)]
        digits = min(max(3 + exponents[0] - exponents[1], 4), 15)
        return {name: format(v, _STYLES.get(name, f".{digits}g")) for name, v in row.items()}

    first = [cells(row) for _, row in islice(summary.items(), rows)]
    more = " and ".join(count(size, noun) for noun, size in (+left_out).items())
    notes = [f"The full summary also has {more}."] if more else []
    if spec and any(not smooth.period for _, smooth in spec.design.smooths):
        notes.append("A smooth has no one slope. For the latest or any other, use effects(at=).")
    return pd.DataFrame(first, summary.labels[:rows]), notes


def as_text(parts: list[Paragraph], **tables: Any) -> str:
    """For a terminal. `tables` are pandas's options for showing those."""
    lines = ([x if isinstance(x, str) else x.to_string(**tables) for x in part] for part in parts)
    return "\n\n".join(map("\n".join, lines))


def as_html(parts: list[Paragraph], alarming: bool = False, **tables: Any) -> str:
    """For a notebook. The first line is bold, and red if it is `alarming`."""
    lines = [[_html(each, **tables) for each in part] for part in parts]
    lines[0][0] = f"<b{' style="color: #b3261e"' * alarming}>{lines[0][0]}</b>"
    body = "".join(f'<div style="margin-bottom: 1em">{"".join(part)}</div>' for part in lines)
    # The classes keep a notebook from reading $...$ in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _html(line: str | pd.DataFrame, **tables: Any) -> str:
    return f"{escape(line)}<br>" if isinstance(line, str) else line.to_html(border=0, **tables)


def _title(fit: Inference) -> list[str]:
    """The model, and a formula's counts of censored rows."""
    if (spec := fit.program.spec) is None:
        return [fit._correlation.title if fit._correlation else "BUGS model"]
    rows = count(spec.total_weight, "row") + f", in {spec.unit}" * bool(spec.unit)
    return [f"{spec.formula} ({models_of(fit)})", f"{rows}: {spec.censoring}"]


def models_of(fit: Inference) -> str:
    """A formula's family, or the models that it averages."""
    shares = [f"{model_name(model)} {share:.0%}" for share, model in fit.models]
    return f"every figure is the average of {listing(shares, 10)}" if shares else model_name(fit)


def plain_notes(fit: Inference) -> list[str]:
    """How the data were read, without the cautions."""
    notes = dict.fromkeys(note for _, model in fit.parts for note in model.program.notes)
    heavy = mostly_censored(spec, None) if (spec := fit.program.spec) else []
    return [note for note in [*notes, *heavy] if not isinstance(note, Caution)]


def run_lines(fit: Inference) -> list[str]:
    """How the chains ran, and whether they converged."""
    settings, form = fit.run.settings, fit.program.form
    parts = [f"{count(settings.chains, 'chain')} of {count(settings.draws or 0, 'draw')}"]
    parts += [f"thinned by {settings.thin}"] if settings.thin > 1 else []
    parts += [f"{form} form"] if form else []
    converged = f"Converged: R-hat at most {MAX_R_HAT}, at least {MIN_ESS:,} effective draws."
    return [f"{', '.join(parts)}, seed {settings.seed}.", *([converged] if fit.converged else [])]


def priors_of(fit: Inference) -> dict[str, Prior]:
    """The weightiest family's, with those of its second population. Your own model shows none."""
    if (model := fit.program.spec or fit._correlation) is None:
        return {}
    every = [each.spec for each in fit.drawn.parts] if fit.models else [model]
    alike = [each for each in every if each.family.name == model.family.name]
    return {name: prior for each in alike for name, prior in each.priors.items()}


def _priors(fit: Inference) -> list[str]:
    priors = priors_of(fit).items()
    lines = [f"  {name} ~ {prior}{' (default)' * prior.default}" for name, prior in priors]
    return ["Priors (dnorm and dlnorm take a precision, 1 / sd^2):", *lines] if lines else []
