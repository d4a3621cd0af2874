"""What the codes of a portal export mean, by the descriptions in EPA's WQX domain tables."""

import re
from enum import Enum, auto

from jagsflow.data.notation.flags import qualifier_kind
from jagsflow.data.notation.results import Kind


class Remark(Enum):
    """What a portal's code may say that no lab notation does."""

    ESTIMATED = auto()  # under the quantitation limit, but a number beside it is a measurement
    ABOVE_RANGE = auto()  # a number beside it is the lab's measurement
    REJECTED = auto()


# Of a qualifier or a detection condition. `MEASURED` is at most a remark on a value,
# `UNQUANTIFIED` is under a reporting or quantitation limit, and `TRACE` is detected there too.
type Says = Kind | Remark


class Bound(Enum):
    """What a type of limit bounds."""

    DETECTION = auto()
    QUANTITATION = auto()
    UPPER = auto()
    ANY = auto()  # no type is given
    NONE = auto()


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

# Detection/Quantitation Limit Type. The first that fits counts.
_LIMITS = {
    Bound.ANY: r"^$|^censoring level$",
    Bound.NONE: r"holding time|uncertainty|confidence|drinking water|standard|criteri|taxonomic",
    Bound.UPPER: r"^upper ",
    Bound.QUANTITATION: r"quantitation|quantification|reporting",
    Bound.DETECTION: r"detect|critical level",
}

# Activity Type: the controls, less those that measure an environmental sample again.
_CONTROL = re.compile(r"^quality control|(?:positive|negative) control|depletion")
_REPEAT = re.compile(r"replicate|duplicate|split|re-analysis|measurement sensitivity")
_ARTIFICIAL = re.compile(r"blank|spike|lab control|surrogate|reference|calib|depletion")


def qualifier_says(code: str) -> Says:
    """`UNREADABLE` for a code that is neither WQX's nor one that labs commonly use."""
    return _BY_CODE.get(code) or qualifier_kind(code)


def condition_says(condition: str) -> Says:
    """What a detection condition says. An unknown one gives no result."""
    text = condition.lower()
    return next((s for s, form in _CONDITIONS.items() if re.fullmatch(form, text)), Kind.ABSENT)


def limit_bounds(limit_type: str) -> Bound:
    """What a type of limit bounds. An unknown one bounds nothing."""
    text = limit_type.lower()
    return next((bound for bound, form in _LIMITS.items() if re.search(form, text)), Bound.NONE)


def is_control(activity: str) -> bool:
    """Whether the activity is a check on the lab, and no sample of the environment."""
    text = activity.lower()
    is_repeat = _REPEAT.search(text) and not _ARTIFICIAL.search(text)
    return bool(_CONTROL.search(text)) and not is_repeat
