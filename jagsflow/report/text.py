"""A fit as people read it, in a terminal or a notebook."""

from html import escape

from jagsflow.core.errors import count
from jagsflow.core.notes import Caution
from jagsflow.report.answer import HEADINGS, Answer
from jagsflow.report.question import Question
from jagsflow.report.sentences import sentences
from jagsflow.report.tables import parameter_table, worded_tables
from jagsflow.report.wording import limit_names
from jagsflow.results.inference import Inference
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS

_MOST_ROWS = 60


def cautions_of(fit: Inference, answer: Answer | None = None) -> tuple[Caution, ...]:
    if fit.program.spec:
        return (answer or Answer.of(fit, Question())).cautions
    return tuple(note for note in fit.program.notes if isinstance(note, Caution))


def as_text(fit: Inference, cautions: tuple[Caution, ...], answer: Answer | None = None) -> str:
    """The model and its parameters, after the `answer` if there is one."""
    table, footnotes = parameter_table(fit)
    warned = [f"Caution: {text}" for text in cautions]
    parts = [_failure(fit), *([sentences(answer), warned] if answer else [])]
    parts += [[title(fit), *data_lines(fit)], [] if answer else warned]
    notes = table_notes(answer) if answer else {}
    for name, worded in worded_tables(answer).items() if answer else []:
        more = len(worded) - _MOST_ROWS
        lines = [f"{HEADINGS[name]}:", worded[:_MOST_ROWS].to_string()]
        lines += [f"{count(more, 'more row')}: see --out or --json."] if more > 0 else []
        parts.append([*lines, *notes.get(name, ())])
    parts += [[table.to_string(), *footnotes], _priors(fit), run_lines(fit)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def table_notes(answer: Answer) -> dict[str, list[str]]:
    """What stands under each table."""
    names = [] if answer.spec.is_survival else [limit_names(answer.question.level)]
    return answer.notes | {"estimates": [*names, *answer.notes["estimates"], *answer.imprecision]}


def as_html(fit: Inference, cautions: tuple[Caution, ...]) -> str:
    table, footnotes = parameter_table(fit)
    parts = [f'<p style="color: #b3261e"><b>{escape(line)}</b></p>' for line in _failure(fit)]
    parts += [f"<b>{escape(title(fit))}</b>", paragraph(data_lines(fit))]
    parts += [paragraph([f"Caution: {text}" for text in cautions]), table.to_html(border=0)]
    parts += map(paragraph, [footnotes, _priors(fit), run_lines(fit)])
    return notebook_block(parts)


def paragraph(lines: list[str]) -> str:
    return f"<p>{'<br>'.join(map(escape, lines))}</p>" if lines else ""


def notebook_block(parts: list[str]) -> str:
    # The classes keep a notebook from reading $...$ in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def title(fit: Inference) -> str:
    if fit._correlation:
        return fit._correlation.title
    spec = fit.program.spec
    averaged = f", averaged with {count(len(fit.rivals), 'other')}" if fit.rivals else ""
    return f"{spec.formula} ({spec.family.name}{averaged})" if spec else "BUGS model"


def plain_notes(fit: Inference) -> list[str]:
    """How the data were read, without the cautions."""
    return [note for note in fit.program.notes if not isinstance(note, Caution)]


def data_lines(fit: Inference) -> list[str]:
    """The censoring counts, and everything noted about the data."""
    if (spec := fit.program.spec) is None:
        return plain_notes(fit)
    unit = f", in {spec.unit}" if spec.unit else ""
    return [f"{count(spec.total_weight, 'row')}{unit}: {spec.censoring}", *plain_notes(fit)]


def run_lines(fit: Inference) -> list[str]:
    settings, form = fit.run.settings, fit.program.form
    parts = [f"{count(settings.chains, 'chain')} of {count(settings.draws or 0, 'draw')}"]
    parts += [f"thinned by {settings.thin}"] if settings.thin > 1 else []
    parts += [f"{form} form"] if form else []
    converged = f"Converged: R-hat at most {MAX_R_HAT}, at least {MIN_ESS:,} effective draws."
    return [f"{', '.join(parts)}, seed {settings.seed}.", *([converged] if fit.converged else [])]


def _failure(fit: Inference) -> list[str]:
    return [fit.run.failure] if fit.run.failure else []


def _priors(fit: Inference) -> list[str]:
    if (model := fit.program.spec or fit._correlation) is None:
        return []
    return ["Priors (dnorm and dlnorm take a precision, 1 / sd^2):"] + [
        f"  {name} ~ {prior}{' (default)' if prior.default else ''}"
        for name, prior in model.priors.items()
    ]
