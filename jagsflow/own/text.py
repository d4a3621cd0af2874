"""A model's text, from a string or a file."""

import re
from os import PathLike
from pathlib import Path

from jagsflow.core.errors import ModelError
from jagsflow.core.text import decode

MAX_MODEL_BYTES = 1_000_000  # a longer file is data, or was passed by mistake
_DIC = {"dic", "ped", "pd", "popt", "full.pd"}


def read_code(model: str | PathLike[str]) -> str:
    """BUGS text, or the text of a file, with plain spaces and line ends."""
    if not isinstance(model, str | PathLike):
        raise ModelError(f"The model must be BUGS text or a path, not {type(model).__name__}.")
    is_code = isinstance(model, str) and re.search(r"[{\n]|\s~", model)
    _check_length(text := str(model) if is_code else _read(Path(model)))
    return re.sub(r"[^\S\n\t]", " ", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))


def split_names(text: str) -> list[str]:
    """'mu, B[1, 2] s' as three names."""
    return re.findall(r"(?:[^,;&\s\[]|\[[^\]]*\]?)+", text)


def tagged(code: str, tag: str) -> list[str]:
    """The names after each of runjags's tags of one kind, such as `#monitor# mu, sigma`."""
    return split_names(",".join(re.findall(rf"# *{tag}s? *#([^#\n]*)", code, re.IGNORECASE)))


def tagged_monitors(code: str) -> list[str]:
    """runjags's names for the DIC and its parts all come down to the deviance here."""
    names = tagged(code, "monitor")
    defined = {n for n in names if re.search(rf"(?<![\w.]){re.escape(n)}\)?\s*[\[~<=]", code)}
    return ["deviance" if name.lower() in _DIC and name not in defined else name for name in names]


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise ModelError(
            f"Cannot read the model file {path}: {error.strerror}. "
            "Pass the path of a BUGS file, or the text itself as 'model { ... }'."
        ) from error
    _check_length(content)
    if (text := decode(content)[0]) is None or "\0" in text:
        raise ModelError(f"The model file {path} is not text. Save it as UTF-8.")
    return text


def _check_length(content: str | bytes) -> None:
    if len(content) > MAX_MODEL_BYTES:
        raise ModelError(
            f"The model is longer than the limit of {MAX_MODEL_BYTES:,} bytes. "
            "Use loops, and pass numbers as data."
        )
