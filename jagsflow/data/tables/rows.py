"""What the cells of one row of a file hold."""

import re

from jagsflow.data.notation.dates import is_date
from jagsflow.data.notation.numerals import tidy, trim
from jagsflow.data.notation.results import read_notation
from jagsflow.data.tables.grid import Cell, Row

# Narrower than lab notation, where U, K and R are results: here they may well be column names.
_VALUE_WORD = re.compile(r"ND|n\.d\.|BDL|TNTC|<.*|NA|(?i:true|false|n/a|nan)|#[A-Z/0]+[!?]|#N/A")
REMARK = re.compile(r"#(?: |#|$)|```|\*.* |sep=|(?:notes?|source)\b.*:", re.IGNORECASE)


def texts(row: Row) -> list[str]:
    return [trim(str(cell)) for cell in row]


def filled_texts(row: Row) -> list[str]:
    return [text for text in texts(row) if text]


def first_text(row: Row) -> str:
    for cell in row:
        if text := trim(str(cell)):
            return text
    return ""


def is_value(cell: Cell) -> bool:
    text = tidy(str(cell))
    if text[:1].isalpha():  # K2 and U238 are names
        return bool(_VALUE_WORD.fullmatch(text)) or is_date(text)
    return bool(_VALUE_WORD.fullmatch(text) or read_notation(text).numerals) or is_date(text)
