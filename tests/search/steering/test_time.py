import pytest

import eartune


def test_a_study_whose_time_is_spent_says_so_and_can_go_on(search, capsys, monkeypatch):
    assert len(search("timed", time=0.001).trials) == 1
    assert "ran out after 1 of 3 trials" in capsys.readouterr().err

    # As if the first launch had taken an hour.
    monkeypatch.setattr("eartune.search.engine.trial_store.TrialStore.elapsed", 3600)
    assert len(search("timed", time=600).trials) == 1
    assert "already spent" in capsys.readouterr().err
    assert len(search("timed", time=600, options={"trials": 2}).trials) == 2
    assert len(search("timed", time=600, options={"time": "2 h"}).trials) == 3
    assert "To go on" not in capsys.readouterr().err


@pytest.mark.parametrize("time", ["soon", 0, "-5"])
def test_a_time_that_is_none_is_refused(time):
    with pytest.raises(eartune.InputError, match="time should be"):
        eartune.run_study("unread.yaml", time=time)
