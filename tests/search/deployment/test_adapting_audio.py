"""Adapting models of audio. tests/search/experiments/test_general.py has the gains on tables."""

import numpy as np
import pytest
import soundfile

import eartune


def test_a_network_is_adapted_to_the_speech_among_some_files(lstm, wavs, tmp_path, capsys):
    soundfile.write(silence := tmp_path / "silence.wav", np.zeros(16_000), 16_000)
    folder = eartune.adapt(
        lstm, [*wavs[:24], wavs[0], silence], tmp_path / "new", force=True, light=True
    )
    adapted = eartune.load_model(folder)
    assert adapted.classifier.record.adapted_on == 24
    assert "24 examples are few" in capsys.readouterr().err
    before, after = (model.classifier.members[0] for model in (lstm, adapted))
    assert not np.allclose(before.preprocessor.scaler.centre, after.preprocessor.scaler.centre)
    assert len(adapted.predict(wavs[-1])) == 1


def test_a_long_recording_is_cut_into_windows(svm, wavs, tmp_path, monkeypatch):
    monkeypatch.setattr("eartune.search.deployment.unlabelled.LONGEST_CLIP_SECONDS", 10)
    samples = np.concatenate([soundfile.read(wav)[0] for wav in wavs[:8]])[: 12 * 16_000]
    with pytest.raises(eartune.InputError, match="examples with speech, but there are 4;"):
        eartune.adapt(svm, samples, tmp_path / "new", rate=16_000)
