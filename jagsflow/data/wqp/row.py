"""What one row of a Water Quality Portal export says of its result.

Its codes have the meanings that the descriptions in EPA's WQX domain tables give them.
"""

import re
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum, auto
from typing import NamedTuple

from jagsflow.core.errors import Caution, Note
from jagsflow.data.findings import quote
from jagsflow.data.notation.flags import qualifier_kind
from jagsflow.data.notation.numerals import BLANKS, to_python
from jagsflow.data.notation.results import LOW, Kind, read_notation
from jagsflow.data.notation.units import dimension


class Remark(Enum):
    """What a portal's code may say that no lab notation does."""

    ESTIMATED = auto()  # under the quantitation limit, but a number beside it is a measurement
    ABOVE_RANGE = auto()  # a number beside it is the lab's measurement
    REJECTED = auto()


# Of a qualifier or a detection condition. `MEASURED` is at most a remark on a value,
# `UNQUANTIFIED` is under a reporting or quantitation limit, and `TRACE` is detected there too.
type Says = Kind | Remark
type PortalRow = Mapping[str, str]  # each field's cell, "" where empty

# Result Measure Qualifier, as of March 2025. Case matters: the USGS's remarks are lower case.
_QUALIFIERS: dict[Says, str] = {
    Kind.BELOW: "<2B CUG DL IDL K KK LT RNON U CKB CKBJ CKG CKJ EMPC PK RMAX",
    Kind.UNQUANTIFIED: "BQL BRL",
    Kind.TRACE: "2-5B D>T",
    Remark.ESTIMATED: "J-R LTGTE TR",
    Kind.ABOVE: "GT LL",
    Remark.ABOVE_RANGE: "E EE",
    Kind.ABSENT: "A CAN CBC EER JCW LAC LBF NAI NRP NRR NSQ PNQ",
    Remark.REJECTED: "EC NLBL NLRO R",
    Kind.MEASURED: """
        $ & ( ) * + = AC AL ALK ALT AP AR B B3 BAC BS BSR BT BVER C C25 C40 CAJ CBG CBL CC CDI CG
        CLC CNT CON CSR D DE DEC DI DOM DT ECI EFAI EMCL ESD EST EVA EVAD EVID F FDB FDC FDL FEQ FFB
        FFD FFS FFT FH FIS FL FLA FLC FLD FLS FMD FMS FPC FPP FPR FQC FRS FS FSD FSL FSP FUB G GR4
        GXB H H2 H3 H4 H5 HE HF HH HIB HICC HIM HLBL HMSD HMSR HNRO HQ HTH HTI HVER I ICA INT IQCOL
        IS ISAC ISP ISR ISR** ITNA ITNM J J+ J- J-1 JCN K5 K6 KCF KCX L LCS LF LICC LIS LLBL LLS
        LMSD LMSR LNRO LO LOB LOPR LQ LR LSSR LVER M3 M4 M6F MDL MHA MI MSD MSI MSR N NA NFNS NHS NN
        NPNF NRB NRO NRS NW O OA3 OS3 OTHER OUT P PB PP PPD PQL PRE Q QC QCI RA RC REX RIN RLRS RNAF
        RP RPDX RPO RR RV RVB S2 SBB SCA SCF SCP SCX SD%EL SDROL SLB SM SS SSR SSRV SUS T T5 TMLF
        TOC TT UDL UDQ UNC V V1 VS VVRR VVRR2 ZZ ^
    """,
}
_BY_CODE = {code: says for says, codes in _QUALIFIERS.items() for code in codes.split()}

# Result Detection Condition, with the spellings of older records. The first that fits counts.
_CONDITIONS: dict[Says, str] = {
    Kind.MEASURED: r"|value decensored",
    Remark.ESTIMATED: r"between inst.*",
    Kind.TRACE: r"present (?:below|<).*|detected not quantified|trace",
    Kind.UNQUANTIFIED: r"(?:below|not detected at) (?:reporting|quanti).*",
    Kind.BELOW: r"not detected.*|non-?detect|not present|below .*",
    Kind.ABOVE: r"present (?:above|>).*|above .*",
}

# Detection/Quantitation Limit Type, by what it bounds. The first that fits counts.
_LIMITS = {
    "any": r"^$|^censoring level$",
    "nothing": r"holding time|uncertainty|confidence|drinking water|standard|criteri|taxonomic",
    "upper": r"^upper ",
    "quantitation": r"quantitation|quantification|reporting",
    "detection": r"detect|critical level",
}

# Activity Type: the controls, less those that measure an environmental sample again.
_CONTROL = re.compile(r"^quality control|(?:positive|negative) control|depletion")
_REPEAT = re.compile(r"replicate|duplicate|split|re-analysis|measurement sensitivity")
_ARTIFICIAL = re.compile(r"blank|spike|lab control|surrogate|reference|calib|depletion")

NO_UNIT = "(no unit)"
_DETECTED = {Kind.TRACE, Remark.ESTIMATED}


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
        unit = _unit(row, row["unit"], row["limit_unit"])
        return RowReading(Kind.ABSENT, Decimal(0), unit, error.reason)


def _statements(row: PortalRow, written: Kind) -> set[Says]:
    activity = row["activity"].lower()
    if _CONTROL.search(activity) and (_ARTIFICIAL.search(activity) or not _REPEAT.search(activity)):
        raise _Unusable(f"not an environmental sample but a {row['activity']}")
    codes = re.split(r"[;, ]+", row["codes"])
    by_code = {code: _BY_CODE.get(code) or qualifier_kind(code) for code in codes}
    if row["status"].lower() == "rejected" or Remark.REJECTED in by_code.values():
        raise _Unusable("rejected by the laboratory")
    for code, says in by_code.items():
        if says is Kind.ABSENT:
            raise _Unusable(f"the qualifier {code} says that there is no result")
        if says is Kind.UNREADABLE:
            raise _Unusable(f"the qualifier {quote(code)} is not a known WQX code", Caution)
    if written is Kind.ABSENT:
        raise _Unusable(f"the value is {quote(row['value'])}")
    if written in (Kind.UNREADABLE, Kind.BETWEEN):
        raise _Unusable("the value is not a number")
    # Older records hold the condition in the value's place, as in *Non-detect.
    condition = row["value"] if row["value"].startswith("*") else row["condition"]
    text = condition.removeprefix("*").lower()
    said = next((says for says, form in _CONDITIONS.items() if re.fullmatch(form, text)), None)
    if said is None:
        raise _Unusable(f"the condition is {quote(condition)}")
    return {said, written, *by_code.values()}


def _read_result(row: PortalRow) -> RowReading:
    written, number, own_unit = _number("" if row["value"].startswith("*") else row["value"])
    says = _statements(row, written)
    is_over_range = Remark.ABOVE_RANGE in says and number is None and not says & LOW
    is_above = Kind.ABOVE in says or is_over_range
    is_below = bool(says & LOW) or (Remark.ESTIMATED in says and not number)
    if is_above and is_below:
        raise _Unusable("marked as both below and above a limit")
    side = Kind.ABOVE if is_above else Kind.BELOW if is_below else None
    unit = _unit(row, own_unit, row["unit"], row["limit_unit"])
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
        is_qualified = row["codes"] or row["condition"]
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
    found: dict[str, RowReading] = {}
    for field in ("limit", "second_limit"):  # WQX 3.0 has room for two
        (kind, number, own_unit), limit_type = _number(row[field]), row[f"{field}_type"].lower()
        if number is not None and number > 0 and kind in (Kind.MEASURED, side):
            unit = _unit(row, own_unit, row[f"{field}_unit"], row["unit"])
            how = f"{side.name.lower()} the number in the limit column"
            bounds = (each for each, form in _LIMITS.items() if re.search(form, limit_type))
            found.setdefault(next(bounds, "nothing"), RowReading(side, number, unit, how))
    if side is Kind.ABOVE:
        order = ["upper", "any"]
    elif says & _DETECTED:  # so it lies above any detection limit
        order = ["quantitation", "any"]
    elif Kind.UNQUANTIFIED in says:
        order = ["quantitation", "any", "detection"]
    else:
        order = ["any", "detection", "quantitation"]
    limit, floor = next(filter(None, map(found.get, order)), None), found.get("detection")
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
    for basis in (row["speciation"], row["weight_basis"].lower() * is_per_mass):
        if basis.lower().startswith(("as ", "dry", "wet")) and basis.lower() not in unit.lower():
            unit = f"{unit} {basis}"
    return unit
