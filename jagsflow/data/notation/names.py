"""What a column's name says, where its cells cannot: a column of 0 and 1 could be anything."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from jagsflow.data.notation.numerals import tidy

_WORD_BREAK = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)"
    r"|(?<=[a-z]{2})(?=(?:flag|qual|units?|code)\b)"
)
_IDENTIFIERS = {"id", "code", "cd", "no", "nr", "number", "notation", "key"}
_LIMIT = re.compile(r"limit[es]?|\w*gren[sz]e?|[lu]?lo[dqr]|[mi]?dl|[mlc]?rl|[pme]?ql|l[dq]|bg|nwg")
_QUANTITATION = re.compile(r"l?lo[qr]|[mlc]?rl|[pme]?ql|quant\w*|report\w*")
_DETECTION = re.compile(r"l?lod|[mi]?dl|detect\w*")
_TIME = re.compile(
    r"time|day|week|month|year|hour|cycle|surv|duration|life|follow|tenure|zeit|dauer|dur[ée]e"
    r"|\b(?:t|tte|fu|os|[pdre]fs|aval|stop|exit|hrs|yrs|mos|mileage|temps|tiempo|tempo|délai"
    r"|tagen?|jours|d[ií]as|giorni|wochen|semaines|monate|mois|mes(?:es|i)|stunden|heures|horas)\b"
)
# Sharing one of these ties no two columns together: Lab Flag is not about Lab ID.
_GENERIC = re.compile(
    r"column|lab|data|r[eé]sult\w*|measure(?:ment)?|sample|val(?:ue|eur|ore?)?|\w*wert|waarde|aval"
    r"|ergebnis|[ck]on[cz](?:entra\w+)?|is|d|q|dq|id|code"
    r"|cd|flags?|qual\w*|remarks?|cen\w*|nd|detect\w*|quant\w*|report\w*|method|below|units?|uom"
    rf"|name|label|notation|text|status|of|{_LIMIT.pattern}"
)


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """TCECen is tce and cen."""
    return tuple(re.findall(r"[^\W_]+", _WORD_BREAK.sub(" ", name).lower()))


@lru_cache(maxsize=4096)
def subject(name: str) -> frozenset[str]:
    """What a column is about: pb for `Pb (mg/L)`, `Pb flag` and `Pb RL` alike."""
    words = name_words(re.sub(r"\(.*?\)|\[.*?\]", " ", name))
    # The USGS pairs r00608 with p00608.
    words = words[1:] if re.fullmatch(r"[a-z]\d{5}", name) else words
    found = frozenset(word for word in words if not _GENERIC.fullmatch(word))
    # In Q_2, the number only tells repeated names apart.
    return frozenset() if all(word.isdigit() and len(word) < 4 for word in found) else found


def names_no_subject(name: str) -> bool:
    """Whether it could be any quantity, as `result`, `conc` and `y` could."""
    return not subject(name) or not name[1:]


def like_labels(labels: Iterable[str]) -> list[list[str]]:
    """The sets of labels that differ only in case, spaces or a final stop."""
    found = defaultdict(list)
    for label in labels:
        found[tidy(label).casefold().rstrip(".")].append(label)
    return sorted(sorted(same) for same in found.values() if same[1:])


def names_identifier(name: str) -> bool:
    """Whether it names a code or a serial number, as `site_no` and `code_station` do."""
    words = name_words(name)
    return bool(_IDENTIFIERS.intersection(words[-1:]) or words[:1] in [("code",), ("id",)])


@lru_cache(maxsize=4096)
def names_limit(name: str) -> bool:
    """Whether it names a limit of any kind."""
    return any(map(_LIMIT.fullmatch, name_words(name)))


def names_quantitation(name: str) -> bool:
    """Whether it names a limit of quantitation or of reporting."""
    return any(map(_QUANTITATION.fullmatch, name_words(name)))


def names_detection(name: str) -> bool:
    """Whether it names a limit of detection, and no higher one."""
    return any(map(_DETECTION.fullmatch, name_words(name))) and not names_quantitation(name)


def names_time(name: str) -> bool:
    """Whether it names a duration. A bare `year` or `month` is a date."""
    words = " ".join(name_words(name))
    return words not in ("year", "month") and _TIME.search(words) is not None


_FILLER = "(?:is|was|true|flag|fl|ind|indicator|code|cd|yn|lab|data|result|sample|value|text"
_FILLER += "|overall|patient|fu|any|occurred|state)*"
_ROLES = {
    "censored": r"(?:left|right)?(?:censored|cnsr|zensiert|censur(?:ée?|ad[oa]|at[oa]))",
    "cens": r"(?:left|right)?[cz]en(?:s|sor|soring|sure?|sura)?(?:status)?",  # often 1 for an event
    "below": r"nd|no[nt]detect(?:ed|s)?|bdl|blq|bql|blo[dq]"
    r"|(?:below|under|lessthan|lt)(?:l?lo[dq]|[m]?dl|rl|detection|limit)*",
    "detected": r"det|detect(?:ed|ion|s)?(?:condition)?|above(?:lod|loq|dl)",
    "alive": r"alive|living|survived|suspen(?:ded|sions?)|running|runout|unfailed",
    "event": r"(?:status|event|dead|death|died|deceased|mortality|fail(?:ed|ure)?|relapsed?"
    r"|recur(?:red|rence)?|progress(?:ed|ion)|outcome|churn(?:ed)?|stat|delta|observed"
    r"|vital|survival|os|[pdre]fs"
    r"|statut|estado|ereignis|[ée]v[ée]nement|evento|tod|verstorben|d[ée]c[èe]s|ausfall)+|e",
    "qualifier": r"(?:measure|interpreted|validator)?"
    r"(?:q|dq|qual(?:ifier)?s?|flags?|remarks?|rmk|sign|operator|prefix)",
}
_ROLE = re.compile(
    f"{_FILLER}(?:{'|'.join(f'(?P<{role}>{words})' for role, words in _ROLES.items())}){_FILLER}"
)


@lru_cache(maxsize=16_384)
def flag_role(flag: str, name: str) -> str:
    """What the name `flag` says that it marks in the column `name`, or "".

    The part that repeats `name` is set aside: for TCEConc, TCECen reads as Cen.
    """
    flag = re.sub(r"_\d+$", "", flag)  # the position that a repeated name is given
    words, own = name_words(flag), name_words(name)
    if words == ("d", *own):  # as ProUCL names it
        return "detected"
    if flag.startswith("<") and not re.search(r"\d", flag):
        return "below"
    squashed, stem = "".join(words), "".join(own[:1])
    rests = [squashed, squashed.removeprefix(stem), squashed.removesuffix(stem)]
    rests.append("".join(w for w in words if w not in own and not (w[1:] and stem.endswith(w))))
    if names_no_subject(name):
        rests.append("".join(words[1:]) if words[-1:] in (("cen",), ("cens",)) else "")
    for rest in dict.fromkeys(rests):
        if len(rest) < 40 and (found := _ROLE.fullmatch(rest)):
            return str(found.lastgroup)
    if not names_time(name) or not words:
        return ""
    # Beside a time, one word is enough, and so is the time's own: os for os_months.
    for role in ("censored", "cens"):
        if any(re.fullmatch(_ROLES[role], word) for word in words if word != "cen"):
            return role
    is_own = {*words} < {*own} and not names_time(flag)
    return "event" if is_own or {"death", "died", "dead"} & {*words} else ""
