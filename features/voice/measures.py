"""The measures of the `voice` set: their names, and what each means in plain words."""

PITCH = {
    "pitch_median": "median pitch, in Hz",
    "pitch_sd": "standard deviation of pitch, in semitones",
    "pitch_range": "range of pitch from its 5th to its 95th percentile, in semitones",
    "pitch_speed": "how fast the pitch moves, in semitones a second",
}
LOUDNESS = {
    "intensity_sd": "standard deviation of intensity outside pauses, in dB",
    "intensity_range": "range of intensity from its 5th to its 95th percentile, in dB",
}
VOICE_QUALITY = {
    "jitter_local": "jitter: change of period from one cycle to the next, in %",
    "jitter_rap": "jitter against the mean of 3 cycles (RAP), in %",
    "jitter_ppq5": "jitter against the mean of 5 cycles (PPQ5), in %",
    "shimmer_local": "shimmer: change of amplitude from one cycle to the next, in %",
    "shimmer_db": "shimmer from one cycle to the next, in dB",
    "shimmer_apq3": "shimmer against the mean of 3 cycles (APQ3), in %",
    "shimmer_apq5": "shimmer against the mean of 5 cycles (APQ5), in %",
    "shimmer_apq11": "shimmer against the mean of 11 cycles (APQ11), in %",
    "hnr": "harmonics-to-noise ratio of the voiced frames, in dB",
    "cpps": "smoothed cepstral peak prominence outside pauses, in dB",
    "voiced_share": "share of the time outside pauses that is voiced",
}
SPECTRUM = {
    "f1_median": "median of the first formant, in Hz",
    "f2_median": "median of the second formant, in Hz",
    "f3_median": "median of the third formant, in Hz",
    "f1_iqr": "interquartile range of the first formant, in Hz",
    "f2_iqr": "interquartile range of the second formant, in Hz",
    "f3_iqr": "interquartile range of the third formant, in Hz",
}
TIMING = {
    "speaking_time": "time from the first sound to the last, in seconds",
    "pause_rate": "pauses a minute",
    "pause_length": "mean length of a pause, in seconds",
    "pause_share": "share of the speaking time that is spent in pauses",
    "speech_rate": "syllables a second, with pauses",
    "articulation_rate": "syllables a second, without pauses",
}

GROUPS = {
    "pitch": PITCH,
    "loudness": LOUDNESS,
    "voice quality": VOICE_QUALITY,
    "spectrum": SPECTRUM,
    "timing": TIMING,
}
NAMES = [name for measures in GROUPS.values() for name in measures]
