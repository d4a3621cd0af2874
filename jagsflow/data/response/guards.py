"""Stop a formula that reads results otherwise than the rest of their table shows them to be.

Evidence says which rows lie below or above a limit, without regard to the formula. The rows that
the formula reads otherwise are what it leaves unexplained, and the weightiest evidence about them
refuses the fit or cautions. A formula is offered only once it has been read and has passed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from jagsflow.core.arrays import Mask, Positions
from jagsflow.core.errors import JagsflowError
from jagsflow.data.evidence import numbers
from jagsflow.data.evidence.contents import Contents
from jagsflow.data.evidence.weights import GUESS, HINT, PROOF, Evidence, Kinds, Results, lowness
from jagsflow.data.evidence.words import by_words
from jagsflow.data.findings import Findings
from jagsflow.data.notation.flags import is_among
from jagsflow.data.notation.names import names_identifier, names_limit, names_no_subject, names_time
from jagsflow.data.notation.results import Kind
from jagsflow.data.response.bounds import BoundsReader
from jagsflow.data.response.spelling import FLAGS, LIMITS, Spelling, read_spelling
from jagsflow.data.syntax import quote_name

_WORTH_A_LOOK = 0.03  # of a group on a limit; fewer could not make even a guess
_MOST_TRIED = 3  # pieces of evidence, in search of one that leads to a formula
_MOST_AMENDMENTS = 2  # of a formula that is offered: for a second flag, and for their limit
_MOST_CODES = 6  # that a condition spells out


@dataclass(frozen=True, eq=False)
class Guard:
    """One column of results as a formula reads it, in its table.

    With `by_group`, a pile is a matter for each group of rows, and waits for `check_group`.
    """

    spelling: Spelling
    results: Results
    contents: Contents
    is_predictor: bool = False
    by_group: bool = False

    def check_group(self, rows: Positions, findings: Findings) -> None:
        """Judge a group as a table of its own, if it shows signs that `findings` do not cover."""
        results = self.results.take(rows, findings.doubted)
        has_pile = any(piles.weight(piles.fullest()) for piles in results.ends.values())
        on_limit = self._on_a_limit[rows] & ~findings.doubted
        if has_pile or (on_limit.sum() > 1 and on_limit.mean() > _WORTH_A_LOOK):
            contents = Contents(self.contents.table.take(rows), self.contents.used)
            Guard(self.spelling, results, contents).check(findings)

    def check(self, findings: Findings) -> None:
        """Refuse, or caution about, the rows that the weightiest evidence is against."""
        if not self.against:
            return None
        # Of evidence as decisive, that which leads to a formula is the more useful.
        least = min(self.against[0].weight, PROOF)
        decisive = [each for each in self.against[:_MOST_TRIED] if each.weight >= least]
        offers = ((each, self._offers(each)) for each in decisive)
        evidence, ways = next((pair for pair in offers if pair[1]), (decisive[0], {}))
        name, flag, rows = self.results.name, evidence.flag, self._unexplained(evidence)
        remedy, cells = self._remedy(evidence, ways), self.results.numbers
        if not flag:
            what = f"of {name} equal {evidence.equal}"
            remedy = f"They look like limits, or numbers already substituted for them. {remedy}"
            if evidence.weight < PROOF:
                return findings.caution(rows, what, remedy, cells)
            return findings.refuse(rows, f"Values {what}", remedy, cells)
        if flag in self.spelling.flags:
            is_opposite = (self.results.flagged & (evidence.reading == Kind.MEASURED)).any()
            is_opposite |= len(evidence.readings) > 1 or self.results.flagged[rows].any()
            said = "the opposite of what" if is_opposite else "more than"
            what = f"{flag} seems to say {said} the formula takes from it"
        else:
            harm = "censored times would be fitted as events"
            if "Surv(" not in remedy:
                harm = "limits or rejected values would be fitted as results"
            what = f"{flag} looks like the censoring flag of {'the predictor ' * self.is_predictor}"
            what += f"{name}, but the formula does not use it, so {harm}"
        if evidence.weight < PROOF:
            return findings.caution(rows, f"may be misread: {what}", remedy)
        findings.refuse(rows, what, remedy, self.contents.table[flag])
        if self._is_plain:  # then the formula is at fault, and not a group's rows
            findings.raise_problems()
        return None

    @cached_property
    def against(self) -> list[Evidence]:
        """The guesses and proofs that the formula leaves unexplained, the weightiest first."""
        found = [e for e in self._evidence() if e.weight >= GUESS and self._unexplained(e).any()]
        return sorted(filter(self._is_ours, found), key=lambda each: -each.weight)

    def _is_ours(self, evidence: Evidence) -> bool:
        flag, marked = evidence.flag, evidence.reading == Kind.BELOW
        if flag not in self.contents.unused:
            return True
        return self.contents.describes(flag, self.results.name, marked) is not False

    @cached_property
    def _on_a_limit(self) -> Mask:
        return numbers.on_any_limit(self.results, self.contents)

    @property
    def _is_plain(self) -> bool:
        return not (self.spelling.function or self.results.low.any() or self.is_predictor)

    def _evidence(self) -> Iterator[Evidence]:
        results, contents, own = self.results, self.contents, self.spelling.flags
        bare = [term.column for term in self.spelling.terms.values()]
        # A condition such as `cens == 0` overrules the heading, but accounts for only one code.
        said = [each for name in own for each in by_words(results, name, contents, name in bare)]
        high = results.flagged & ~results.low
        # Words alone prove nothing against a stated direction that the numbers bear out.
        is_borne_out = high.any() and not results.is_time and lowness(results.numbers, high) <= 0.5
        for each in said:
            is_only_words = is_borne_out and (each.reading[high] == Kind.BELOW).all()
            is_guess = is_only_words or len(each.readings) > 1
            yield each._replace(weight=min(each.weight, GUESS)) if is_guess else each
        if own and not any(each.weight >= PROOF and len(each.readings) == 1 for each in said):
            weight = PROOF if "cens" in self.spelling.terms else GUESS  # its codes have two customs
            yield from numbers.by_direction(results, own[0], weight)
        limits = [*numbers.by_limits(results, contents)]
        is_tied = self.spelling.function == "mic"  # its readings pile up on every dilution
        marking = [] if is_tied else numbers.marking_columns(results, contents, limits)
        for name in [] if results.is_time else own:
            yield from self._by_marks(name, limits, HINT)  # being a flag lends its codes weight
        # With one status named, the others are those of other events.
        has_status = results.has_status or self.spelling.function == "Surv"
        for name in [] if has_status else contents.unused:
            said = by_words(results, name, contents)
            if said and self.is_predictor and not contents.describes(name, results.name):
                said = []  # a flag that nothing ties to a column is the response's
            yield from said
            if name in marking or said:
                yield from self._by_marks(name, limits, max([0, *(each.weight for each in said)]))
        yield from numbers.by_copy(results, contents)
        if not self.is_predictor:
            yield from limits
            yield from () if self.by_group or is_tied else numbers.by_pile(results, contents)

    def _by_marks(self, name: str, limits: list[Evidence], words: int) -> Iterator[Evidence]:
        """What a column's rows show, with the weight of its `words` added."""
        marks = numbers.by_marks(self.results, name, self.contents, limits)
        # Designs tie predictors, as all surface samples share a depth, so more must show.
        is_designed = self.contents.kinds[name] == "O" or not (self.results.numbers % 1 > 0).any()
        if not marks.weight or (self.is_predictor and (is_designed or marks.weight < PROOF)):
            return
        # High rows may be non-detects under a high limit, so there the words decide.
        if words < GUESS or (marks.reading == Kind.BELOW).any():
            yield marks._replace(weight=marks.weight + words)

    def _unexplained(self, evidence: Evidence) -> Mask:
        """The rows that are not read as the evidence says, by the reading that is nearest."""
        results, is_own = self.results, evidence.flag in self.spelling.flags
        overrules = is_own or self.contents.has_results(evidence.flag)  # a copy shows the side

        def differ(said: Kinds) -> Mask:
            rows = results.measured | (results.kinds == Kind.BLANK) & (said == Kind.BELOW)
            rows |= results.flagged & (bool(evidence.equal) | overrules & (said != results.kinds))
            rows |= results.low & (said == Kind.ABSENT)
            return rows & (said > Kind.MEASURED)

        # A bare status does not say which way round it is meant, as left= does.
        nearest = max if self.spelling.function == "Surv" else min
        return nearest(map(differ, evidence.readings.values()), key=np.count_nonzero)

    def _offers(self, evidence: Evidence) -> dict[str, str]:
        ways = {when: self._offer(evidence, said) for when, said in evidence.readings.items()}
        return {when: way for when, way in ways.items() if way}

    def _remedy(self, evidence: Evidence, ways: dict[str, str]) -> str:
        written = ", or ".join(way + (when and f" if {when}") for when, way in ways.items())
        if "left=" in written and "limit=" not in written:
            written += ", adding limit= if those numbers were filled in for the limit"
        remedy = f"Write {written}." if written else "Flag, correct or delete those rows."
        if len(evidence.readings) > 1:
            remedy = f"Nothing shows which way round it is meant. {remedy}"
        if self._is_plain:
            every = "event was seen" if "Surv(" in written else "value is measured"
            return f"{remedy} If every {every}, write censored({quote_name(self.results.name)})."
        is_unused = evidence.flag in self.contents.unused
        return remedy + f" If {evidence.flag} means something else, remove that column." * is_unused

    def _offer(self, evidence: Evidence, said: Kinds, amendments: int = _MOST_AMENDMENTS) -> str:
        """A response that censors just what this reading adds, and passes the guards, or ""."""
        read, table = self.results.kinds, self.contents.table
        usable, is_own = read != Kind.ABSENT, evidence.flag in self.spelling.flags
        is_changed = (said > Kind.MEASURED) | (is_own & self.results.flagged & (said > 0))
        wanted = np.where(is_changed & usable, said, read)
        if not (wanted == Kind.MEASURED).any():  # then the formula's own flag is reversed
            wanted[self.results.flagged & usable & ~is_changed] = Kind.MEASURED
        is_positive = (self.results.numbers[wanted == Kind.MEASURED] > 0).all()
        for text in self._rewritings(evidence, wanted):
            try:
                spelling = read_spelling(text, self.contents.names)
                reader = BoundsReader(spelling, table, Findings(table.index), drop_blanks=True)
                is_void = (reader.read()[1] <= 0) & is_positive
            except JagsflowError:
                continue
            if not reader.results or ((reader.results.kinds != wanted) | is_void)[usable].any():
                continue
            others = [name for name in self.contents.used if name not in self.spelling.columns]
            contents = Contents(table, [*spelling.columns, *others])
            trial = Guard(spelling, reader.results, contents, self.is_predictor)
            if not trial.against:
                return text
            rest = trial.against[0]
            if amendments and (amended := trial._offer(rest, rest.reading, amendments - 1)):
                return amended
        return ""

    def _rewritings(self, evidence: Evidence, wanted: Kinds) -> Iterator[str]:
        """Responses that may give each row the kind that is `wanted`, the plainest first."""
        spelling, results, contents = self.spelling, self.results, self.contents
        value, flag, terms = quote_name(results.name), quote_name(evidence.flag), spelling.terms
        flags = [n for n in [evidence.flag, *spelling.columns] if n not in ("", results.name)]
        left, right, measured = (
            self._condition(flags, evidence.limit, wanted == kind)
            for kind in (Kind.BELOW, Kind.ABOVE, Kind.MEASURED)
        )
        if contents.has_results(evidence.flag):
            yield flag
        is_status = results.is_time or (names_no_subject(results.name) and evidence.reading.all())
        if is_status and flags and not left and spelling.function in ("", "Surv"):
            times = f"{terms['entry'].text}, {value}" if "entry" in terms else value
            yield from (f"Surv({times}, {status})" for status in (flag, measured, f"!({right})"))
        ways = [[f"{key}={term.text}" for key, term in terms.items() if key in FLAGS]]
        ways += [[f"{key}={flag}"] for key in ("qualifier", *FLAGS) if evidence.flag]
        ways.append([f"{key}={text}" for key, text in (("left", left), ("right", right)) if text])
        limits = [[f"{key}={term.text}" for key, term in terms.items() if key in LIMITS]]
        if not limits[0]:
            names = [n for n in contents.unused if n == evidence.limit or names_limit(n)]
            ours = [name for name in names if contents.describes(name, results.name) is not False]
            limits += [[f"limit={quote_name(name)}"] for name in ours[:3]]
            if "of " in evidence.equal:
                limits = [[f"limit={quote_name(evidence.limit)}"]]
        function = spelling.function if spelling.step else "censored"
        step = [f"step={spelling.step:g}"] if spelling.step else []
        for limit, way in product(limits, filter(None, ways)):
            yield f"{function}({', '.join([value, *way, *step, *limit])})"

    def _condition(self, flags: list[str], limit: str, rows: Mask) -> str:
        """One that picks out these rows by the codes of some flags, or else by their numbers."""
        results, contents = self.results, self.contents
        value, parts = quote_name(results.name), []
        rest = rows & (results.measured | results.flagged | (results.kinds == Kind.BLANK))
        is_comparable = limit in contents.kinds and contents.kinds[results.name] != "O"
        for name in dict.fromkeys(flags if is_comparable else [*flags, results.name]):
            _, places, cells = contents.distinct(name)
            codes = np.setdiff1d(places[rest], places[~rows & (results.measured | results.flagged)])
            if 0 < len(codes) <= _MOST_CODES:
                parts.append(is_among(name, [cells[code] for code in codes]))
                rest = rest & ~np.isin(places, codes)
        if rest.any() and is_comparable:
            limits = contents.numbers(limit)
            is_under = (results.numbers < limits)[rest].all()
            sign = "<" if is_under else "<=" if rows[results.numbers < limits].all() else "=="
            parts.append(f"{value} {sign} {quote_name(limit)}")
        return " | ".join(parts)


def check_predictor(name: str, contents: Contents, usable: Mask, findings: Findings) -> None:
    """Guard a column that the model takes as plain numbers, in the rows that it uses."""
    if contents.kinds.get(name, "O") in "iuf" and not (names_limit(name) or names_identifier(name)):
        values = np.where(usable, contents.numbers(name), np.nan)
        kinds = np.where(np.isnan(values), Kind.ABSENT, Kind.MEASURED)
        results = Results(name, values, kinds, np.zeros_like(usable), None, names_time(name))
        Guard(read_spelling(name, [name]), results, contents, is_predictor=True).check(findings)
