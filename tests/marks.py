"""Cases for the slow suite: dear repeats of a kind that a cheaper case covers by default."""

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def with_slow(cases, *repeats):
    """The cases, with those among `repeats` marked. A tuple holds several arguments."""
    assert all(each in cases for each in repeats)
    return [
        slow(*(case if isinstance(case, tuple) else [case])) if case in repeats else case
        for case in cases
    ]
