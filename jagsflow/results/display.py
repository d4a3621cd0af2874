"""A fit as people read it, in a terminal or a notebook."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from jagsflow.core.errors import count
from jagsflow.results.answer import Answer
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS

if TYPE_CHECKING:
    from jagsflow.results.fit import Fit

_MOST_ROWS = 60
_HEADINGS = {
    "estimates": "Estimates:",
    "effects": "Effects:",
    "kaplan_meier": "Beside estimates that assume no family:",
    "comparison": "Families, by leave-one-out cross-validation (a higher score is better):",
}


def as_text(fit: "Fit", answer: Answer | None = None) -> str:
    """The model and its parameters, after the `answer` if there is one."""
    table, footnotes = parameter_table(fit)
    parts = [_failure(fit)]
    if answer:
        cautions = [f"Caution: {text}" for text in [*answer.cautions(), *fit.cautions]]
        parts += [answer.sentences(), cautions]
    said = fit.cautions if answer else ()
    parts.append([title(fit), *(line for line in data_lines(fit) if line not in said)])
    notes = (
        {"estimates": answer.scope(), "effects": answer.effects.attrs["notes"]} if answer else {}
    )
    for name, worded in answer.worded_tables().items() if answer else []:
        more = len(worded) - _MOST_ROWS
        lines = [_HEADINGS[name], worded[:_MOST_ROWS].to_string()]
        lines += [f"{count(more, 'more row')}: see --out or --json."] if more > 0 else []
        parts.append([*lines, *notes.get(name, ())])
    parts += [[table.to_string(), *footnotes], _priors(fit), run_lines(fit)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def as_html(fit: "Fit") -> str:
    table, footnotes = parameter_table(fit)
    parts = [f'<p style="color: #b3261e"><b>{escape(line)}</b></p>' for line in _failure(fit)]
    parts += [f"<b>{escape(title(fit))}</b>", paragraph(data_lines(fit)), table.to_html(border=0)]
    parts += map(paragraph, [footnotes, _priors(fit), run_lines(fit)])
    return notebook_block(parts)


def paragraph(lines: list[str]) -> str:
    return f"<p>{'<br>'.join(map(escape, lines))}</p>" if lines else ""


def notebook_block(parts: list[str]) -> str:
    # The classes keep a notebook from reading $...$ in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def title(fit: "Fit") -> str:
    spec = fit.program.spec
    return f"{spec.formula} ({spec.family.name})" if spec else "BUGS model"


def data_lines(fit: "Fit") -> list[str]:
    """The censoring counts, and everything noted about the data."""
    spec = fit.program.spec
    if spec is None:
        return list(fit.notes)
    unit = f", in {spec.unit}" if spec.unit else ""
    return [f"{count(len(spec.response), 'row')}{unit}: {spec.response}", *fit.notes]


def run_lines(fit: "Fit") -> list[str]:
    settings, form = fit.run.settings, fit.program.form
    parts = [f"{count(settings.chains, 'chain')} of {count(settings.draws or 0, 'draw')}"]
    parts += [f"thinned by {settings.thin}"] if settings.thin > 1 else []
    parts += [f"{form} form"] if form else []
    converged = f"Converged: R-hat at most {MAX_R_HAT}, at least {MIN_ESS:,} effective draws."
    return [f"{', '.join(parts)}, seed {settings.seed}.", *([converged] if fit.converged else [])]


def rounded(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary as text, each row to the third digit of its sd."""

    def row(values: pd.Series) -> pd.Series:
        size = max(abs(values["mean"]), values["sd"])
        exponents = [int(f"{x:e}".partition("e")[2] or 0) for x in (size, values["sd"] or size)]
        digits = min(max(3 + exponents[0] - exponents[1], 4), 15)
        styles = {"sd": ".3g", "mcse_mean": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f"}
        styles["r_hat"] = ".3f"
        return pd.Series(
            {k: format(v, styles.get(str(k), f".{digits}g")) for k, v in values.items()}
        )

    return summary.apply(row, axis=1)


def parameter_table(fit: "Fit") -> tuple[pd.DataFrame, list[str]]:
    summary, spec = fit.summary(), fit.program.spec
    shown = _MOST_ROWS
    if spec:
        shown = len(summary) - sum(len(group.levels) for group in spec.design.matrices.groups)
    hidden = max(0, len(summary) - shown)
    what = count(hidden, "group effect" if spec else "more row")
    return rounded(summary[:shown]), [f"The full summary also has {what}."] if hidden else []


def _failure(fit: "Fit") -> list[str]:
    return [fit.run.failure] if fit.run.failure else []


def _priors(fit: "Fit") -> list[str]:
    if fit.program.spec is None:
        return []
    return ["Priors (dnorm and dlnorm take a precision, 1 / sd^2):"] + [
        f"  {name} ~ {prior}{' (default)' if prior.default else ''}"
        for name, prior in fit.program.spec.priors.items()
    ]
