"""The answer in plain words: what was asked comes first, and the rest follows briefly.

Each result words its own figures once. The terminal prints the sentences, the page adds a card for
each figure, and a batch puts a group's figures on its line.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jagsflow.core.errors import listing
from jagsflow.report import wording
from jagsflow.report.answer import Answer
from jagsflow.report.wording import Row, cells_of, percent, shown
from jagsflow.results.subsets import OVERALL
from jagsflow.results.summary import Table
from jagsflow.results.tables.current import direction, times_of
from jagsflow.results.tables.effects import CHANGE, TREND
from jagsflow.results.tables.estimates import MODEL
from jagsflow.results.tables.exposure import CATEGORIES
from jagsflow.results.tables.prediction_limit import occasions
from jagsflow.results.tables.survival import follow_up

# How much a group of a batch needs attention.
FINE, CAUTIONED, RISING, NO_RESULT, UNDECIDED, WRONG_SIDE = range(6)
_WHOLE, _YEARLY = "over the whole period", (TREND, CHANGE)
_ROUNDING = 1e-3  # the relative gap under which two slopes are one
_MOST_PLACES = 4  # levels, rows or terms in one sentence; the table has the rest


@dataclass(frozen=True)
class Figure:
    """One number of an answer, as plain data that a batch can save.

    Attributes:
        what: Such as 'mean'. Groups' figures are compared by it.
        place: Such as 'for zone = A', or blank.
        value: The estimate or the bound, with any unit.
        detail: Its interval, or the limit that is quoted with it.
        says: The rest of a sentence whose subject is the figure.
        cells: What it adds to a group's line, by heading.
        asked: Whether the question or the formula calls for it.
        size: What ranks figures of equal `concern`: a slope, or the excess over a threshold.
    """

    what: str
    place: str
    value: str
    detail: str
    says: str
    cells: dict[str, str]
    asked: bool = True
    verdict: str = ""
    doubted: bool = False
    concern: int = FINE
    size: float = 0


class Account:
    """An answer's `sentences`, a line each, and the `figures` that they quote."""

    def __init__(self, answer: Answer) -> None:
        self._answer, self._level = answer, wording.level(answer.question.level)
        self.sentences = [f"{each.partition('.')[0]}." for each in answer.refused.values()]
        self.figures: list[Figure] = []
        for name in answer.question.leading:
            if name in answer.tables:
                self._asked(name, answer.tables[name])
        self._estimates()

    def _say(self, subject: str, figures: list[Figure], total: int = 0) -> None:
        """One line for a figure at the first few of its `total` places."""
        first, *others = figures = figures[:_MOST_PLACES]
        opening = f"{_capital(first.place)}, the" if first.place else "The"
        parts = [f"{opening} {subject} {first.says}."]
        parts += [f"{_capital(each.place)}, it {each.says}." for each in others]
        parts += [f"The table has all {total:,}."] if total > len(figures) else []
        self.sentences.append(" ".join(parts))
        self.figures += figures

    def _figure(self, table: str, label: Any, row: Row, what: str, place: str, unit: str) -> Figure:
        """A row of a `table` as that shows it: with its interval, or as the bound that is known."""
        floor = self._answer.spec.family.support.floor
        cells = cells_of(table, label, row, self._answer.question.level, floor)
        value, interval = cells["estimate"], cells[detail := f"{self._level} interval"]
        if np.isnan(row["estimate"]):
            cell = value = interval.replace("no bound", value)
            detail = f"{self._level} bound"
        else:
            cell, detail = f"{value} ({interval})", f"{detail} {interval}"
        value += unit * (value != "unknown")
        says = f"is {value} ({detail})"
        return Figure(what, place, value, detail, says, {what: cell})

    def _place(self, label: Any, whole_period: bool = False) -> str:
        if self._answer.question.at is not None:
            return f"at {label}"
        parts = [f"for {label}"] * (label != OVERALL) + [_WHOLE] * whole_period
        return " ".join(parts)

    def _asked(self, name: str, table: Table) -> None:
        """A line for each of the table's figures. Where there are levels, they stand for all."""
        rows = [each for each in table.items() if each[0][0] != OVERALL] or [*table.items()]
        found: dict[str, list[Figure]] = {}
        for key, row in rows:
            label = key[0] if "where" in table.names else OVERALL
            place = self._place(label, whole_period=self._answer.latest is not None)
            if name != "exposure" or key[-1] == CATEGORIES[0]:
                figure = self._of_row(name, key, row, place)
                found.setdefault(figure.what, []).append(figure)
        for what, figures in [*found.items()][:_MOST_PLACES]:
            # Levels come before numbers, which are mostly what a model is adjusted for.
            figures.sort(key=lambda each: each.place.startswith("for each "))
            self._say(what, figures, len(figures))

    def _of_row(self, table: str, key: tuple, row: Row, place: str) -> Figure:
        question, unit, label = self._answer.question, self._answer.amount(""), key[-1]
        match table:
            case "effects":
                what, place, unit = row["measure"], f"for {self._compared(label)}", ""
            case "contrasts":
                what = f"{row['measure']} of {wording.name(question.quantity)}s"
                place = f"for {question.contrasts} {label}"
                unit *= row["measure"] != "ratio"
            case "survival":
                what, unit = f"share surviving past {wording.given(label)}", ""
            case "incidence":
                what, unit = f"risk of status {key[-2]} by {wording.given(label)}", ""
            case "restricted_mean":
                what = f"restricted mean up to {wording.given(question.horizon or 0)}"
            case "exposure":
                rows = [self._answer.tables[table].row(*key[:-1], each) for each in CATEGORIES]
                return _category([each["estimate"] for each in rows], place)
            case _:
                what = f"upper prediction limit (UPL) for {occasions(*question.plan or (1, None))}"
                limit, detail = wording.number(row["limit"]), f"at {self._level}"
                says, cells = f"is {limit}{unit} ({detail})", {f"{self._level} UPL": limit}
                return Figure(what, place, limit + unit, detail, says, cells)
        return self._figure(table, label, row, what, place, unit)

    def _compared(self, term: str) -> str:
        """'arm = b against a', or 'each unit of age'. In an interaction it would be neither."""
        design = self._answer.spec.design
        variables = design.columns[design.terms.index(term)].variables
        name, *others = [name for each in variables for name in each.columns]
        if others or sum(name in each for each in design.factors) > 1:
            return f"the term {term}"
        if name in design.baselines:
            return f"{name} = {term.partition('[')[2][:-1]} against {design.baselines[name]}"
        values = design.plain_table[name]
        if term == name and design.has_levels(name) and values.max() - values.min() == 1:
            return f"{name} = {values.max():g} against {values.min():g}"
        step = "year" if term in design.origins else "unit"
        return term if "[" in term else f"each {step} of {term}"

    def _estimates(self) -> None:
        """Asked percentiles, any trend, the mean or median, and then what was not asked for."""
        answer, (centre, *percentiles) = self._answer, self._answer.headlines
        question, judged = answer.question, answer.threshold is not None
        is_asked = question.percentiles is not None or question.oel is not None
        for name in percentiles if is_asked else []:
            self._quantity(name, asked=True)
        for term in times_of(answer.spec.design):
            self._trends(term)
        is_implied = answer.latest is not None or question.at is not None
        self._quantity(centre, is_implied or (answer.spec.is_survival and not self.figures))
        if answer.spec.is_survival and not judged:
            self.sentences[-1] += f" In all: {answer.spec.censoring}."
        for name in percentiles if not is_asked and (judged or answer.is_plain) else []:
            self._quantity(name, asked=False)
        first, *others = (each.label for each in answer.where.each)
        if judged and (first == OVERALL or not others):
            self._exceedance(answer.leading.row(first, "exceedance"))

    def _trends(self, term: str) -> None:
        """Where the slope changes with the date or by level, that at the date comes first."""
        answer, what = self._answer, f"trend with {term}"
        effects = answer.tables["effects"].items() if "effects" in answer.tables else ()
        slopes = answer.slopes.items() if answer.slopes else ()
        whole = [row for key, row in effects if term in key[0] and row["measure"] in _YEARLY]
        now = {place: row for (place, name), row in slopes if name == term}
        sizes = [row["estimate"] for row in now.values()]
        if whole and np.allclose(sizes, whole[0]["estimate"], _ROUNDING):
            self._say(what, [self._trend(what, "", whole[0])])
        elif now:
            if answer.latest and np.allclose(sizes, sizes[0], _ROUNDING):
                now = {OVERALL: next(iter(now.values()))}
            when = "at the latest date " * (answer.latest is not None)
            found = [self._trend(what, f"{when}{self._place(k)}".strip(), now[k]) for k in now]
            found = sorted(found, key=urgency, reverse=True)[: _MOST_PLACES - len(whole)]
            found += [self._trend(what, _WHOLE, row) for row in whole]
            self._say(what, found, len(now) + len(whole))

    def _trend(self, what: str, place: str, row: Row) -> Figure:
        unit = f"{self._answer.amount('') * (row['measure'] == CHANGE)} a year"
        found, word = self._figure("effects", "", row, what, place, unit), direction(row)
        says = f"{found.says}: {'no clear rise or fall' if word == 'unclear' else word}"
        found = replace(found, says=says, cells={row["measure"]: found.cells[what]})
        if place == _WHOLE:
            return found
        cells, concern = found.cells | {"trend": word}, RISING * (word == "rising")
        return replace(found, cells=cells, verdict=word, concern=concern, size=row["estimate"])

    def _quantity(self, name: str, asked: bool) -> None:
        """If `asked`, for each level. Either way, no place with a worse verdict is left out."""
        answer, spec = self._answer, self._answer.spec
        every = {each.label: self._estimate(name, each.label, asked) for each in answer.where.each}
        labels = ([k for k in every if k != OVERALL] if asked else []) or [*every][:1]
        figures = [every[label] for label in labels[:_MOST_PLACES]]
        if (worst := max(every.values(), key=urgency)).concern > max(f.concern for f in figures):
            figures = [*figures[: _MOST_PLACES - 1], worst]
        subject = f"{wording.name(name)} of {wording.subject(spec)}"
        if spec.is_survival:
            life = f", or B{name[1:]} life," if wording.is_low(name) else " survival time"
            subject = wording.name(name) + life
        elif name == "p95" and answer.is_plain:
            subject = "95th percentile, which 1 value in 20 exceeds,"
        subject += f" at the latest date, {answer.latest.date}," if answer.latest else ""
        self._say(subject, figures, len(labels))
        if answer.threshold is not None:
            self._verdicts(name, in_full=len(every) == 1 or labels == [OVERALL])

    def _estimate(self, name: str, label: Any, asked: bool) -> Figure:
        """With the one-sided limit that is quoted for it, and any verdict."""
        answer, spec, row = self._answer, self._answer.spec, self._answer.leading.row(label, name)
        is_low, method = spec.is_survival or wording.is_low(name), row.get("method", MODEL)
        is_floor = row["ucl"] == np.inf if np.isnan(row["estimate"]) else is_low
        side, limit = ("lower", row["lcl"]) if is_floor else ("upper", row["ucl"])
        named = wording.limit(name, answer.question.level, side)
        named += f", by {method}" * (method != MODEL)
        what = wording.name(name) + " at the latest date" * (answer.latest is not None)
        is_one_of_many = label == OVERALL and answer.where.nested and answer.latest is None
        place = "overall" if is_one_of_many else self._place(label)
        found = self._figure("estimates", name, row, what, place, answer.amount(""))
        show = shown(name, row)
        value, bound = found.value, answer.amount(show(limit))
        if np.isnan(row["estimate"]):
            value = f"at {'least' if is_floor else 'most'} {bound}"
            value = value if limit > spec.family.support.floor else "unknown"
            says = f"is {value} ({named}){', and has no upper limit in these data' * is_floor}"
        elif np.isinf(row["estimate"]):
            says = f"has no finite estimate in the {spec.family.name} family"
            says = "is infinite, since too many are cured" if spec.family.has_cure else says
        else:
            word = "short" if spec.is_survival else "low" if is_low else "high"
            reach = f"could be as {word} as {bound} ({named})"
            reach = reach if np.isfinite(limit) else "has no finite upper limit"
            says = f"is about {value} ({found.detail}) and {reach}"
            if spec.is_survival and row["estimate"] > follow_up(spec):
                says += ", which is extrapolated past the last observed time"
        cells = {name: found.cells[what] if asked and not answer.latest else show(row["estimate"])}
        cells[f"{name}_{side[0]}cl"] = show(limit)
        found = Figure(what, place, value, f"{named}: {bound}", says, cells, asked)
        return found if answer.threshold is None else self._judged(found, name, label)

    def _judged(self, figure: Figure, name: str, label: Any) -> Figure:
        """The threshold is a least value for lives, and if low percentiles are what was asked."""
        answer, row = self._answer, self._answer.verdicts.row(label, name)
        ends = [name] if wording.is_percentile(name) else answer.headlines[1:]
        is_low = answer.spec.is_survival or all(map(wording.is_low, ends))
        size = next((row[k] for k in ("estimate", "ucl", "lcl") if np.isfinite(row[k])), np.inf)
        excess = (size - row["threshold"]) / (abs(row["threshold"]) or 1) * (-1 if is_low else 1)
        concerns = {"undecided": UNDECIDED, "below" if is_low else "above": WRONG_SIDE}
        cells = {"threshold": wording.given(row["threshold"]), **figure.cells}
        cells[f"{name}_verdict"] = (word := row["verdict"]) + wording.DOUBT * row["doubted"]
        figure = replace(figure, size=excess, cells=cells, verdict=word, doubted=row["doubted"])
        return replace(figure, concern=concerns.get(word, FINE))

    def _verdicts(self, name: str, in_full: bool) -> None:
        """The first place's `in_full`, and every place's in short if that would hide any."""
        answer, table = self._answer, self._answer.verdicts
        rows = {each.label: table.row(each.label, name) for each in answer.where.each}
        found = {word: list[str]() for word in wording.VERDICTS}
        for label, row in rows.items():
            named = "all rows together" if label == OVERALL else str(label)
            found[row["verdict"]].append(f"({named})" if ", " in named else named)
        parts = [f"{word} for {listing(labels, 5)}" for word, labels in found.items() if labels]
        subject = f"the {wording.name(name)}" + " at that date" * (answer.latest is not None)
        limit = f"the threshold of {answer.amount(wording.given(answer.threshold or 0))}"
        if in_full:
            together = " of all rows together" * (len(parts) > 1)
            self.sentences.append(_verdict(subject + together, limit, next(iter(rows.values()))))
        if len(parts) > 1 or not in_full:
            doubt = "if the fit holds, " * any(row["doubted"] for row in rows.values())
            self.sentences.append(f"Against {limit}, {doubt}{subject} is {'; '.join(parts)}.")

    def _exceedance(self, row: Row) -> None:
        is_life = self._answer.spec.is_survival
        subject = "share that survives past" if is_life else "share of single values over"
        row |= {"lower": row["lcl"], "upper": row["ucl"]} if np.isnan(row["estimate"]) else {}
        says = self._figure("estimates", "exceedance", row, "", "", "").says
        if row["upper"] - row["lower"] < 1:
            says = "is under 0.1%" if row["upper"] < 0.001 else says
            self.sentences.append(f"The {subject} the threshold {says}.")


def urgency(figure: Figure) -> tuple[int, float]:
    """A key by which the figure that most needs attention is the largest."""
    return figure.concern, float(np.nan_to_num(figure.size))


def _category(chances: list[float], place: str) -> Figure:
    best, risk = str(np.argmax(chances)), percent(chances[-1])
    detail = f"the risk of overexposure, category 4, is {risk}"
    says = f"is {best} ({percent(max(chances))} probable), and {detail}"
    cells = {"category": best, "risk of overexposure": risk}
    return Figure("likeliest AIHA exposure category", place, best, detail, says, cells)


def _verdict(subject: str, limit: str, row: Row) -> str:
    firm = f"If the fit holds, {subject}" if row["doubted"] else _capital(subject)
    opening = f"{firm} is {row['verdict']} {limit}"
    if row["verdict"] == "undecided":
        opening = f"The data do not settle whether {subject} is above {limit}"
    if np.isnan(row["prob_above"]):
        return f"{opening}."
    if row["method"] != MODEL:  # a bound has a confidence, and no probability
        return f"{opening}, by the {row['method']}."
    return f"{opening}: the probability that it is above is {percent(row['prob_above'])}."


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
