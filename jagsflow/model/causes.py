"""A status with more codes than the event and censoring, as in Surv(time, status == 1)."""

import pandas as pd

from jagsflow.core.errors import Caution, listing
from jagsflow.data.notation import flags
from jagsflow.data.response.spelling import read_spelling
from jagsflow.formula.predictors import select

STATUS, COMPETING = "(status)", "competing risks"  # a column beside the predictors, and a caution


def status_codes(left_side: str, table: pd.DataFrame) -> dict[str, pd.Series]:
    """As the column `STATUS`, if the events are a condition on one column."""
    term = read_spelling(left_side, table.columns).terms.get("right_status")
    names = [*{*term.columns}] if term else []
    if not term or term.column or len(names) != 1:
        return {}
    return {STATUS: select(table, names, names)[names[0]]}


def competing_cautions(censored: pd.Series) -> list[Caution]:
    """From the codes of the rows that count as censored. One code alone is mostly censoring."""
    words = {code: flags.word(code) for code in sorted(censored.dropna().unique())}
    others = [
        code for code, word in words.items() if word != "0" and not flags.NO_EVENT.match(word)
    ]
    if not (others and (len(words) > 1 or flags.EVENT.match(words[others[0]]))):
        return []
    text = (
        f"Rows with the status {listing(others)} count as censored. If that is a competing cause, "
        "hazard ratios hold, but one minus survival overstates the risk. For the risk, use "
        f"jagsflow.incidence (--competing {','.join(others[:5])}, with --times)."
    )
    return [Caution(text, COMPETING)]
