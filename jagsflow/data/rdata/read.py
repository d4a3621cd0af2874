"""Data and initial values from R dumps, BUGS lists, JSON, .rds and .RData files."""

import json
import re
import warnings
from functools import partial
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core.arrays import to_floats
from jagsflow.core.errors import DataError, warn
from jagsflow.core.text import decode
from jagsflow.data.rdata.parser import MAX_DEPTH, Allowance, Dialect, RDataFrame, parse

_NESTING = re.compile(r'"[^"]*"|#.*|[][(){}]')  # with texts and comments, whose brackets are none
_BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
# As values, and not as names: how jsonlite writes the numbers that JSON lacks.
_JSON_WORD = re.compile(r'(?:"NA"|"NaN"|null|"(-?)Inf")(?=\s*[],}])')
_CODE = dict.fromkeys(["CLO", "BUILTIN", "SPECIAL"], b"a function")
_CODE |= dict.fromkeys(["LANG", "BCODE", "PROM", "ENV", "EXTPTR", "S4"], b"R code")
_ASCII = 1 << 6  # R's mark on a string
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")


def read_data(path: str | PathLike[str], dialect: Dialect | None = None) -> Any:
    """Read a dict of floats and float arrays, with NaN for NA. R code is never evaluated.

    The suffix chooses JSON, .rds or .RData (.rda). Any other file is text: an R dump, whose arrays
    fill by column, or a BUGS `list(...)`, whose arrays fill by row. A file of one list a chain
    gives a list of dicts.

    Args:
        path: The file.
        dialect: "r" or "bugs", for a text file whose arrays could have come from either.

    Returns:
        The variables by name. Functions and text in a saved workspace are left out, with a warning.

    Example:
        >>> fit = jf.sample("model.bug", jf.read_data("data.R"))
    """
    path = Path(path)
    suffix = path.suffix.lower()
    try:
        if suffix in _TABLES:
            raise DataError(
                "it is a table, and read_data takes R dumps, BUGS lists, JSON, .rds and .RData. "
                "In Python, read it with jf.read_table and pass the result to jf.sample; for the "
                "command line, save it in one of those formats."
            )
        content = path.read_bytes()
        if suffix in (".rds", ".rdata", ".rda"):
            return _variables(_read_binary(content, suffix), binary=True)
        if (text := decode(content)[0]) is None or "\0" in text:
            raise DataError(
                "it is not text. Save it as UTF-8, or name it .rds or .RData if it is one."
            )
        depths = accumulate(_BRACKETS.get(sign, 0) for sign in _NESTING.findall(text))
        if max(depths, default=0) > MAX_DEPTH:
            raise DataError(f"it nests more than {MAX_DEPTH} levels deep. Flatten it.")
        return _variables(_read_json(text) if suffix == ".json" else parse(text, dialect))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except DataError as error:
        raise DataError(f"Cannot read {path}: {error}") from None


def _read_json(text: str) -> Any:
    text = _JSON_WORD.sub(lambda word: "NaN" if word[1] is None else f"{word[1]}Infinity", text)
    try:
        return json.loads(text, parse_int=float)
    except (json.JSONDecodeError, RecursionError) as error:
        raise DataError(f"it is not valid JSON ({error}). Correct it.") from None


def _read_binary(content: bytes, suffix: str) -> Any:
    import rdata  # imports xarray, which is slow

    allowance, expanders = Allowance(), dict(rdata.parser.DEFAULT_ALTREP_MAP)

    def bounded(expand: Any, state: Any) -> Any:
        size, first, step = state.value
        steps = np.arange(allowance.spend(size))
        info, values = expand(state)  # drops the last two of a descending integer range
        return info, (first + step * steps).astype(values.dtype)

    for kind in (b"compact_intseq", b"compact_realseq"):
        expanders[kind] = partial(bounded, expanders[kind])
    try:
        with warnings.catch_warnings(action="ignore"):  # about R classes that only wrap numbers
            parsed = rdata.parser.parse_data(
                content, altrep_constructor_dict=expanders, extension=suffix.replace("data", "da")
            )
            _drop_code(parsed.object)
            return rdata.conversion.convert(parsed)
    except DataError:
        raise
    except Exception as error:  # rdata has no error class of its own
        raise DataError(
            f"it is not a readable {suffix} file ({error!r}). Save a list of numbers again from R."
        ) from None


def _drop_code(root: Any) -> None:
    """Put a word in the place of each function or the like, since rdata cannot convert them all."""
    from rdata.parser import RObject, RObjectType

    stack = [root]
    while stack:
        node = stack.pop()
        if node.info.type.name in _CODE:
            node.value, node.attributes, node.tag = _CODE[node.info.type.name], None, None
            node.info.type, node.info.object, node.info.gp = RObjectType.CHAR, False, _ASCII
        elif node.info.type in (RObjectType.LIST, RObjectType.VEC):
            stack += [each for each in node.value if isinstance(each, RObject)]


def _variables(content: Any, binary: bool = False) -> Any:
    """Unwrap a lone list, as `save(bugsData)` writes, and convert each variable."""
    if isinstance(content, dict) and len(content) == 1:
        (only,) = content.values()
        if isinstance(only, dict | pd.DataFrame) or _is_list_of_dicts(only):
            content = only
    if _is_list_of_dicts(content):
        return [_convert_all(chain, binary) for chain in content]
    if not isinstance(content, dict | pd.DataFrame):
        raise DataError("its values have no names. Save a named list, such as list(y = y, N = 10).")
    return _convert_all(content, binary)


def _is_list_of_dicts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _convert_all(content: Any, binary: bool) -> dict[str, Any]:
    variables = {}
    for name, value in content.items():
        try:
            if value is not None:
                variables[str(name)] = _convert(str(name), value, binary)
        except DataError as error:
            if not binary:  # a saved workspace or data frame holds all sorts
                raise
            warn(f"Left out: {error}")
    return variables


def _convert(name: str, value: Any, binary: bool) -> Any:
    if name == ".RNG.name":
        match value.tolist() if isinstance(value, np.ndarray) else value:
            case str(generator) | [str(generator)]:
                return generator
        raise DataError('.RNG.name must be one name, such as "base::Mersenne-Twister".')
    if isinstance(value, RDataFrame | pd.DataFrame):
        columns = [np.ravel(_numbers(name, column)).tolist() for _, column in value.items()]
        return to_floats(name, columns).T
    array = _numbers(name, value)
    # R's binary files store a scalar as a vector of one.
    is_scalar = array.shape == () or (array.shape == (1,) and binary)
    return array.item() if is_scalar else array


def _numbers(name: str, value: Any) -> Any:
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        codes = pd.Categorical(value).codes
        return np.where(codes < 0, np.nan, codes + 1.0)
    if isinstance(value, str) and value.encode() in _CODE.values():
        raise DataError(f"{name} is {value}, not data.")
    if isinstance(value, dict):
        raise DataError(f"{name} is a list inside a list. Save that list in a file of its own.")
    if isinstance(value, list) and any(isinstance(item, np.ndarray) for item in value):
        raise DataError(f"{name} is an R list. Make it a vector or a matrix.")
    return to_floats(name, value)
