"""Groups that the fit has not seen, in the simulated wells."""

import warnings

import pytest
from oracle import ROOT

import jagsflow as jf

ROW = {"zone": "downgradient"}
pytestmark = pytest.mark.filterwarnings("error::jagsflow.JagsflowWarning")


@pytest.fixture(scope="module")
def fit():
    with warnings.catch_warnings(action="ignore"):
        table = jf.read_table(ROOT / "models" / "wells" / "results.csv")
        return jf.fit("conc ~ zone + (1 | well)", table, seed=1)


def test_a_misspelt_group_is_not_passed_off_as_fitted(fit):
    with pytest.warns(jf.JagsflowWarning, match="No fitted well is called 'MW-8'.*'MW-08'"):
        found = fit.estimates(at=ROW | {"well": "MW-8"})
    assert (found.to_numpy() == fit.estimates(at=ROW).to_numpy()).all()
    assert (found.to_numpy() != fit.estimates(at=ROW | {"well": "MW-08"}).to_numpy()).all()


def test_predict_notes_new_groups_and_needs_no_grouping(fit):
    new = fit.predict(ROW | {"well": "MW-8"})
    assert "'MW-8'" in new.attrs["notes"][0]
    assert fit.predict(ROW).equals(new)
    assert fit.predict(ROW | {"well": "MW-08"}).attrs["notes"] == ()
