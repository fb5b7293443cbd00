"""Measuring one clip with Praat. Each function leaves out the measures that are undefined."""

import numpy as np
from parselmouth import Pitch, Sound
from parselmouth.praat import call
from scipy.signal import find_peaks

from eartune.data_io.corpus import Floats
from eartune.features.voice.contours import STEP, Contour, Stretches

Measures = dict[str, float]

# Praat's longest analysis window, that of intensity, holds 6.4 periods of this pitch.
INTENSITY_PITCH = 75
# A clip must hold this many periods of the lowest pitch for every analysis to have a frame.
FEWEST_PERIODS = 8
SHORTEST_SECONDS = 0.1
FEWEST_VOICED_FRAMES = 5
# Praat's standard limits: all times, periods from 0.1 ms, and the largest ratios of neighbours.
ALL_TIMES = (0, 0)
SHORTEST_PERIOD = 0.0001
PERIOD_RATIO = 1.3
AMPLITUDE_RATIO = 1.6
UNVOICED_HNR = -200
CEPSTRAL_PITCHES = (60.0, 330.0)
# As in de Jong and Wempe (2009), a syllable is a voiced peak of intensity between dips of 2 dB.
SYLLABLE_DIP = 2


def measure(
    signal: Floats,
    rate: int,
    *,
    pitch_limits: tuple[float, float],
    formant_ceiling: float,
    shortest_pause: float,
) -> Measures:
    """All the measures that are defined for this signal. Silence and a mere click have none."""
    shortest = max(SHORTEST_SECONDS, FEWEST_PERIODS / pitch_limits[0])
    if len(signal) < shortest * rate or not np.ptp(signal):
        return {}
    sound = Sound(signal.astype(np.float64), rate)
    intensity = sound.to_intensity(INTENSITY_PITCH, STEP)
    contour = Contour(intensity.xs(), intensity.values[0])
    stretches = contour.stretches_of_sound(shortest_pause)
    if not stretches:
        return {}
    floor, ceiling = _speakers_pitch_limits(sound, *pitch_limits)
    pitch = sound.to_pitch_cc(STEP, floor, pitch_ceiling=ceiling)
    hertz = Contour(pitch.xs(), pitch.selected_array["frequency"])

    measures = _loudness(contour.within(stretches)) | _pauses(stretches)
    measures |= _speech_rates(contour, hertz, stretches)
    measures |= _cepstral_peak(sound, stretches, hertz)
    measures["voiced_share"] = float(np.mean(hertz.at(contour.times_within(stretches)) > 0))
    if np.count_nonzero(hertz.values) >= FEWEST_VOICED_FRAMES:
        measures |= _pitch(hertz.values)
        measures |= _perturbations(sound, pitch, floor)
        measures |= _harmonicity(sound, hertz, floor)
        measures |= _formants(sound, hertz, formant_ceiling)
    return measures


def _speakers_pitch_limits(sound: Sound, floor: float, ceiling: float) -> tuple[float, float]:
    """Limits around the quartiles of a first pass, which keep out most errors of an octave."""
    hertz = sound.to_pitch_ac(STEP, floor, pitch_ceiling=ceiling).selected_array["frequency"]
    if not hertz.any():
        return floor, ceiling
    low, high = np.quantile(hertz[hertz > 0], [0.25, 0.75])
    return max(0.65 * low, floor), min(1.9 * high, ceiling)


def _pitch(hertz: Floats) -> Measures:
    semitones = 12 * np.log2(np.where(hertz > 0, hertz, np.nan))
    low, high = np.nanquantile(semitones, [0.05, 0.95])
    measures = {
        "pitch_median": float(np.median(hertz[hertz > 0])),
        "pitch_sd": float(np.nanstd(semitones)),
        "pitch_range": float(high - low),
    }
    # A step across an unvoiced frame is NaN, so only movement within voicing counts.
    steps = np.abs(np.diff(semitones))
    if not np.isnan(steps).all():
        measures["pitch_speed"] = float(np.nanmean(steps) / STEP)
    return measures


def _loudness(decibels: Floats) -> Measures:
    low, high = np.quantile(decibels, [0.05, 0.95])
    return {"intensity_sd": float(decibels.std()), "intensity_range": float(high - low)}


def _perturbations(sound: Sound, pitch: Pitch, floor: float) -> Measures:
    """Jitter and shimmer. Praat gives NaN where there are too few cycles in a row."""
    pulses = call([sound, pitch], "To PointProcess (cc)")
    limits = (*ALL_TIMES, SHORTEST_PERIOD, 1.25 / floor, PERIOD_RATIO)

    def jitter(kind: str) -> float:
        return call(pulses, f"Get jitter ({kind})", *limits)

    def shimmer(kind: str) -> float:
        return call([sound, pulses], f"Get shimmer ({kind})", *limits, AMPLITUDE_RATIO)

    measures = {f"jitter_{kind}": 100 * jitter(kind) for kind in ("local", "rap", "ppq5")}
    for kind in ("local", "apq3", "apq5", "apq11"):
        measures[f"shimmer_{kind}"] = 100 * shimmer(kind)
    measures["shimmer_db"] = shimmer("local_dB")
    return measures


def _harmonicity(sound: Sound, hertz: Contour, floor: float) -> Measures:
    harmonicity = sound.to_harmonicity_cc(STEP, floor)
    decibels = harmonicity.values[0]
    voiced = decibels[(hertz.at(harmonicity.xs()) > 0) & (decibels > UNVOICED_HNR)]
    return {"hnr": float(voiced.mean())} if len(voiced) else {}


def _cepstral_peak(sound: Sound, stretches: Stretches, hertz: Contour) -> Measures:
    """CPPS as clinics compute it, but with a frame every 5 ms and not 2, which is much quicker."""
    without_pauses = Sound.concatenate([sound.extract_part(*stretch) for stretch in stretches])
    floor, ceiling = CEPSTRAL_PITCHES
    if without_pauses.duration < FEWEST_PERIODS / floor:
        return {}
    if hertz.values.any():
        # A child's pitch may lie above the usual ceiling.
        ceiling = max(ceiling, 1.2 * float(np.median(hertz.values[hertz.values > 0])))
    top = min(5000, sound.sampling_frequency / 2)
    cepstrogram = call(without_pauses, "To PowerCepstrogram", floor, 0.005, top, 50)
    smoothing = (False, 0.01, 0.001)
    peak_search = (floor, ceiling, 0.05, "Parabolic")
    trend_line = (0.001, 0, "Straight", "Robust")
    return {"cpps": call(cepstrogram, "Get CPPS", *smoothing, *peak_search, *trend_line)}


def _formants(sound: Sound, hertz: Contour, ceiling: float) -> Measures:
    # Audio with a narrow band holds fewer than five formants.
    top = min(ceiling, sound.sampling_frequency / 2)
    count = max(round(5 * top / ceiling), 3)
    formants = sound.to_formant_burg(STEP, count, top)
    voiced_times = hertz.times[hertz.values > 0]
    measures: Measures = {}
    for number in (1, 2, 3):
        track = np.array([formants.get_value_at_time(number, time) for time in voiced_times])
        if not np.isnan(track).all():
            low, median, high = np.nanquantile(track, [0.25, 0.5, 0.75])
            measures |= {f"f{number}_median": float(median), f"f{number}_iqr": float(high - low)}
    return measures


def _pauses(stretches: Stretches) -> Measures:
    starts, ends = np.array(stretches).T
    speaking_time = float(ends[-1] - starts[0])
    pauses = starts[1:] - ends[:-1]
    measures = {
        "speaking_time": speaking_time,
        "pause_rate": 60 * len(pauses) / speaking_time,
        "pause_share": float(pauses.sum() / speaking_time),
    }
    if len(pauses):
        measures["pause_length"] = float(pauses.mean())
    return measures


def _speech_rates(intensity: Contour, hertz: Contour, stretches: Stretches) -> Measures:
    """One syllable, such as a steady vowel, has no rate."""
    # Peaks of exactly equal height would each count as prominent, so a slight tilt breaks ties.
    tilted = intensity.values - 1e-6 * intensity.times
    # With silence at both ends, a syllable at the very edge of a trimmed clip is a peak too.
    padded = np.pad(tilted, 1, constant_values=-np.inf)
    peaks, _ = find_peaks(padded, height=intensity.silence_level(), prominence=SYLLABLE_DIP)
    syllables = np.count_nonzero(hertz.at(intensity.times[peaks - 1]))
    if syllables < 2:
        return {}
    starts, ends = np.array(stretches).T
    return {
        "speech_rate": float(syllables / (ends[-1] - starts[0])),
        "articulation_rate": float(syllables / (ends - starts).sum()),
    }
