"""What one row of a Water Quality Portal export says of its result."""

import re
from decimal import Decimal
from typing import NamedTuple

from jagsflow.core.errors import Caution, Note
from jagsflow.data.findings import quote
from jagsflow.data.notation.numerals import BLANKS, to_python
from jagsflow.data.notation.results import LOW, Kind, read_notation
from jagsflow.data.notation.units import dimension
from jagsflow.data.wqp import codes
from jagsflow.data.wqp.codes import Bound, Remark, Says

NO_UNIT = "(no unit)"

_DETECTED = {Kind.TRACE, Remark.ESTIMATED}


class PortalRow(NamedTuple):
    """A row's cells as text, "" where empty. WQX 3.0 has room for a second limit."""

    value: str
    unit: str
    codes: str
    condition: str
    limit: str
    limit_unit: str
    limit_type: str
    second_limit: str
    second_limit_unit: str
    second_limit_type: str
    activity: str
    status: str
    speciation: str
    weight_basis: str


class RowReading(NamedTuple):
    """A result and how it was reached; for an unusable row, `how` is the reason.

    A range runs from `start` to `number`. A measured value has its `limit`, if the row gives one.
    """

    kind: Kind
    number: Decimal
    unit: str
    how: str
    start: Decimal = Decimal(0)
    limit: Decimal = Decimal("nan")

    @property
    def usable(self) -> bool:
        """Whether the row gives a result."""
        return self.kind is not Kind.ABSENT

    @property
    def notation(self) -> str:
        """The result as a lab would write it, or "excluded"."""
        forms = {Kind.BELOW: "<{1}", Kind.ABOVE: ">{1}", Kind.BETWEEN: "[{0}-{1}]"}
        numbers = (f"{float(each):.15g}" for each in (self.start, self.number))
        return forms.get(self.kind, "{1}").format(*numbers) if self.usable else "excluded"

    def in_unit(self, unit: str) -> "RowReading":
        """In another unit of its dimension, by decimal arithmetic, so that limits stay equal."""
        shift = dimension(self.unit)[1] - dimension(unit)[1]
        number, start = self.number.scaleb(shift), self.start.scaleb(shift)
        return self._replace(number=number, start=start, limit=self.limit.scaleb(shift), unit=unit)


class _Unusable(Exception):
    """The row gives no result. The reason is a `Caution` if leaving the row out may bias a fit."""

    def __init__(self, reason: str, level: type[Note] = Note) -> None:
        self.reason = level(reason, "excluded")


def read_row(row: PortalRow) -> RowReading:
    """Settle a row from its value, condition, qualifiers and limits together."""
    try:
        return _read_result(row)
    except _Unusable as error:
        unit = _unit(row, row.unit, row.limit_unit)
        return RowReading(Kind.ABSENT, Decimal(0), unit, error.reason)


def _statements(row: PortalRow, written: Kind) -> set[Says]:
    if codes.is_control(row.activity):
        raise _Unusable(f"not an environmental sample but a {row.activity}")
    by_code = {code: codes.qualifier_says(code) for code in re.split(r"[;, ]+", row.codes)}
    if row.status.lower() == "rejected" or Remark.REJECTED in by_code.values():
        raise _Unusable("rejected by the laboratory")
    for code, says in by_code.items():
        if says is Kind.ABSENT:
            raise _Unusable(f"the qualifier {code} says that there is no result")
        if says is Kind.UNREADABLE:
            raise _Unusable(f"the qualifier {quote(code)} is not a known WQX code", Caution)
    if written is Kind.ABSENT:
        raise _Unusable(f"the value is {quote(row.value)}")
    if written in (Kind.UNREADABLE, Kind.BETWEEN):
        raise _Unusable("the value is not a number")
    # Older records hold the condition in the value's place, as in *Non-detect.
    condition = row.value if row.value.startswith("*") else row.condition
    if (said := codes.condition_says(condition.removeprefix("*"))) is Kind.ABSENT:
        raise _Unusable(f"the condition is {quote(condition)}")
    return {said, written, *by_code.values()}


def _read_result(row: PortalRow) -> RowReading:
    written, number, own_unit = _number("" if row.value.startswith("*") else row.value)
    says = _statements(row, written)
    is_over_range = Remark.ABOVE_RANGE in says and number is None and not says & LOW
    is_above = Kind.ABOVE in says or is_over_range
    is_below = bool(says & LOW) or (Remark.ESTIMATED in says and not number)
    if is_above and is_below:
        raise _Unusable("marked as both below and above a limit")
    side = Kind.ABOVE if is_above else Kind.BELOW if is_below else None
    unit = _unit(row, own_unit, row.unit, row.limit_unit)
    limit = _limit(row, side or Kind.BELOW, says)

    if number is None or (number == 0 and (side or limit)):
        if side and limit:
            return limit
        if side:
            raise _Unusable("censored, with no usable limit", Caution)
        if not limit:
            raise _Unusable("no value and no limit")
        if number is None:
            what = "only a limit, with no value or condition to say whether it is a non-detect"
            raise _Unusable(what, Caution)
        return limit._replace(how="read as below the limit for being zero")
    # The limit as a number in the value's own unit.
    is_comparable = limit and dimension(unit)[0] == dimension(limit.unit)[0]
    bound = limit.in_unit(unit).number if limit and is_comparable else Decimal("nan")
    if side is None:
        is_qualified = row.codes or row.condition
        how = "measured, with a qualifier or condition" if is_qualified else "measured"
        return RowReading(Kind.MEASURED, number, unit, how, limit=bound)
    if written is Kind.MEASURED and side is Kind.BELOW and limit and is_comparable:
        # An estimate, half the limit or a negative reading is not a limit of its own.
        share = number / bound
        if share <= 0 or share == 0.5 or (says & _DETECTED and share <= 1):
            return limit
    return RowReading(side, number, unit, f"{side.name.lower()} the number in the value column")


def _limit(row: PortalRow, side: Kind, says: set[Says]) -> RowReading | None:
    """The row as censored at the limit that suits what it says, if it has one."""
    found: dict[Bound, RowReading] = {}
    for text, unit, name in (row[4:7], row[7:10]):
        kind, number, own_unit = _number(text)
        if number is not None and number > 0 and kind in (Kind.MEASURED, side):
            how = f"{side.name.lower()} the number in the limit column"
            reading = RowReading(side, number, _unit(row, own_unit, unit, row.unit), how)
            found.setdefault(codes.limit_bounds(name), reading)
    if side is Kind.ABOVE:
        order = [Bound.UPPER, Bound.ANY]
    elif says & _DETECTED:  # so it lies above any detection limit
        order = [Bound.QUANTITATION, Bound.ANY]
    elif Kind.UNQUANTIFIED in says:
        order = [Bound.QUANTITATION, Bound.ANY, Bound.DETECTION]
    else:
        order = [Bound.ANY, Bound.DETECTION, Bound.QUANTITATION]
    limit, floor = next(filter(None, map(found.get, order)), None), found.get(Bound.DETECTION)
    if side is Kind.BELOW and says & _DETECTED and limit and floor:
        start = floor.in_unit(limit.unit).number
        if dimension(floor.unit)[0] == dimension(limit.unit)[0] and start < limit.number:
            return limit._replace(kind=Kind.BETWEEN, start=start, how="between the two limits")
    return limit


def _number(text: str) -> tuple[Kind, Decimal | None, str]:
    kind, numerals, unit = read_notation(text)
    if not numerals:
        return kind, None, unit
    # The file's decimal mark is a point by now, so a comma that is left has no sure meaning.
    plain = None if "," in numerals[0] else to_python(numerals[0], ".")
    if plain is None or len(plain) > 40 or re.search(r"[eE][-+]?0*[1-9]\d\d", plain):
        return Kind.UNREADABLE, None, unit
    return Kind.BELOW if kind in LOW - {Kind.TRACE} else kind, Decimal(plain), unit


def _unit(row: PortalRow, *choices: str) -> str:
    """The first unit stated, with what it is a weight of: mg/L as N is not mg/L as NO3."""
    unit = next((each for each in choices if each.lower() not in BLANKS), NO_UNIT)
    is_per_mass = dimension(unit)[0].startswith(("g/g", "mol/g"))
    for basis in (row.speciation, row.weight_basis.lower() * is_per_mass):
        if basis.lower().startswith(("as ", "dry", "wet")) and basis.lower() not in unit.lower():
            unit = f"{unit} {basis}"
    return unit
