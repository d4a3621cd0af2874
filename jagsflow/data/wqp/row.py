"""What one row of a Water Quality Portal export says of its result."""

import re
from decimal import Decimal
from typing import NamedTuple

from jagsflow.data.findings import quote
from jagsflow.data.notation.numerals import BLANKS, to_python
from jagsflow.data.notation.results import Kind, read_codes, read_notation
from jagsflow.data.notation.units import dimension, unit_key

NO_UNIT = "(no unit)"

# Detected, but under the quantitation limit: a number beside these is an estimate, not a limit.
_TRACE = re.compile(r"present (?:below|<).*|detected not quantified|between inst.*|trace")
_CONDITIONS = {
    Kind.BLANK: re.compile(r"|value decensored"),
    Kind.BELOW: re.compile(rf"not detected.*|non-?detect|not present|below .*|{_TRACE.pattern}"),
    Kind.ABOVE: re.compile(r"present (?:above|>).*|above .*"),
}
_REPLICATE = re.compile(r"replicate|duplicate|split")
_ARTIFICIAL = re.compile(r"blank|spike|lab control|reference|calibration")
_NOT_A_LAB_LIMIT = re.compile(r"drinking water|standard|criteri")


class Reported(NamedTuple):
    """A row's cells as text, "" where empty."""

    value: str
    unit: str
    codes: str
    condition: str
    limit: str
    limit_unit: str
    limit_type: str
    activity: str
    status: str
    speciation: str
    weight_basis: str


class Reading(NamedTuple):
    """A result and how it was reached; for an unusable row, `how` is the reason."""

    kind: Kind
    number: Decimal
    unit: str
    how: str

    @property
    def usable(self) -> bool:
        return self.kind is not Kind.ABSENT

    @property
    def notation(self) -> str:
        sign = {Kind.BELOW: "<", Kind.ABOVE: ">"}.get(self.kind, "")
        return f"{sign}{float(self.number):.15g}" if self.usable else "excluded"


class _Unusable(Exception):
    """The row gives no result; the message is the reason."""


def read_row(row: Reported) -> Reading:
    """Settle a row from its value, condition, qualifiers and limit together."""
    try:
        _check_sample(row)
        return _read_result(row)
    except _Unusable as reason:
        return Reading(Kind.ABSENT, Decimal(0), _unit(row, row.unit, row.limit_unit), str(reason))


def _check_sample(row: Reported) -> None:
    activity = row.activity.lower()
    is_environmental = _REPLICATE.search(activity) and not _ARTIFICIAL.search(activity)
    if activity.startswith("quality control") and not is_environmental:
        raise _Unusable(f"not an environmental sample but a {row.activity}")
    if row.status.lower() == "rejected" or Kind.ABSENT in _code_kinds(row):
        raise _Unusable("rejected by the laboratory")


def _read_result(row: Reported) -> Reading:
    # Older records hold the condition in the value's place, as in *Non-detect.
    starred = row.value.startswith("*")
    condition = (row.value[1:] if starred else row.condition).lower()
    written, number, own_unit = _number("" if starred else row.value)
    if written is Kind.ABSENT:
        raise _Unusable(f"the value is {quote(row.value)}")
    if written in (Kind.UNREADABLE, Kind.BETWEEN):
        raise _Unusable("the value is not a number")
    said = next((kind for kind, form in _CONDITIONS.items() if form.fullmatch(condition)), None)
    if said is None:
        raise _Unusable(f"the condition is {quote(row.value if starred else row.condition)}")
    sides = {written, said, *_code_kinds(row)} & {Kind.BELOW, Kind.ABOVE}
    if len(sides) > 1:
        raise _Unusable("marked as both below and above a limit")
    side = next(iter(sides), None)
    unit = _unit(row, own_unit, row.unit, row.limit_unit)
    is_trace = _TRACE.fullmatch(condition) is not None
    limit = _limit(row, side or Kind.BELOW, is_trace)

    if number is None or (number == 0 and (side or limit)):
        if limit is None:
            raise _Unusable("censored, with no usable limit" if side else "no value and no limit")
        if side is None:
            what = "blank" if number is None else "zero"
            return limit._replace(how=f"read as below the limit for being {what}")
        return limit
    is_estimate = written is Kind.MEASURED and is_trace
    if side is None or (is_estimate and condition.startswith("between")):
        how = "measured, with a qualifier or condition" if row.codes or side else "measured"
        return Reading(Kind.MEASURED, number, unit, how)
    if written is Kind.MEASURED and side is Kind.BELOW and limit:
        (measures, power), (same, limit_power) = dimension(unit), dimension(limit.unit)
        share = number.scaleb(power - limit_power) / limit.number
        # An estimate, half the limit or a negative reading is not a limit of its own.
        if measures == same and (share <= 0 or share == 0.5 or (is_estimate and share < 1)):
            return limit
    return Reading(side, number, unit, f"{side.name.lower()} the number in the value column")


def _limit(row: Reported, side: Kind, is_trace: bool) -> Reading | None:
    """The row as censored at its limit, if that limit can bound it on this side."""
    kind, number, own_unit = _number(row.limit)
    name = row.limit_type.lower()
    if number is None or number <= 0 or kind not in (Kind.MEASURED, side):
        return None
    if name and ("upper" in name) != (side is Kind.ABOVE) or _NOT_A_LAB_LIMIT.search(name):
        return None
    if is_trace and "detect" in name:  # it was detected, so it lies above this limit
        return None
    unit = _unit(row, own_unit, row.limit_unit, row.unit)
    return Reading(side, number, unit, f"{side.name.lower()} the number in the limit column")


def _number(text: str) -> tuple[Kind, Decimal | None, str]:
    kind, numerals, unit = read_notation(text)
    if not numerals:
        return kind, None, unit
    # The file's decimal mark is a point by now, so a comma that is left has no sure meaning.
    plain = None if "," in numerals[0] else to_python(numerals[0], ".")
    if plain is None or len(plain) > 40 or re.search(r"[eE][-+]?0*[1-9]\d\d", plain):
        return Kind.UNREADABLE, None, unit
    return kind, Decimal(plain), unit


def _code_kinds(row: Reported) -> set[Kind]:
    """The portal has hundreds of qualifiers, and those not known here only comment on a value."""
    return {read_codes(code) for code in re.split(r"[;, ]+", row.codes)}


def _unit(row: Reported, *choices: str) -> str:
    """The first unit stated, with what it is a weight of: mg/L as N is not mg/L as NO3."""
    unit = next((each for each in choices if each.lower() not in BLANKS), NO_UNIT)
    is_per_mass = dimension(unit)[0].startswith(("g/kg", "mol/kg"))
    for basis in (row.speciation, row.weight_basis.lower() * is_per_mass):
        if basis.lower().startswith(("as ", "dry", "wet")) and unit_key(basis) not in unit_key(
            unit
        ):
            unit = f"{unit} {basis}"
    return unit
