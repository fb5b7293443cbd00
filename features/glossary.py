"""What a feature measures, in plain words, and the group that it belongs to."""

import re
from typing import NamedTuple

from eartune.features.voice import measures

PITCH = "pitch"
LOUDNESS = "loudness"
VOICE_QUALITY = "voice quality"
SPECTRUM = "spectrum"
TIMING = "timing"
RECOGNITION = "recognition"
OTHER = "other"


class Meaning(NamedTuple):
    group: str
    description: str
    """Empty where the name is all that is known."""


_WHOLE_NAMES = {
    "loudnessPeaksPerSec": Meaning(TIMING, "peaks of loudness a second, a rough syllable rate"),
    "VoicedSegmentsPerSec": Meaning(TIMING, "voiced stretches a second"),
    "MeanVoicedSegmentLengthSec": Meaning(TIMING, "mean length of the voiced stretches"),
    "StddevVoicedSegmentLengthSec": Meaning(TIMING, "variation in the voiced stretches' length"),
    "MeanUnvoicedSegmentLength": Meaning(TIMING, "mean length of the unvoiced stretches"),
    "StddevUnvoicedSegmentLength": Meaning(TIMING, "variation in the unvoiced stretches' length"),
    "equivalentSoundLevel_dBp": Meaning(LOUDNESS, "overall sound level"),
    "asr_confidence": Meaning(RECOGNITION, "the recogniser's confidence"),
    "asr_hypotheses": Meaning(RECOGNITION, "how many wordings the recogniser found likely"),
    "asr_words": Meaning(RECOGNITION, "number of recognised words"),
    "asr_duration": Meaning(TIMING, "length of the clip"),
    "duration": Meaning(TIMING, "duration"),
    **{
        name: Meaning(group, description)
        for group, descriptions in measures.GROUPS.items()
        for name, description in descriptions.items()
    },
}

# An openSMILE name is a descriptor, `_sma`, perhaps `_de` and an index, and then a functional.
_SMILE_NAME = re.compile(
    r"(?P<descriptor>.+)_sma(?:3nz|3)?(?P<delta>_de)?(?:\[(?P<index>\d+)\])?(?:_(?P<functional>.+))?"
)
# In eGeMAPS, V or UV restricts a descriptor to the voiced or to the unvoiced frames.
_VOICING = re.compile(r"(?<=[a-z\d])U?V(?=\d|$)")
_VOICING_WORDS = {"V": " in voiced sounds", "UV": " in unvoiced sounds"}

# Each pattern must match a whole descriptor, and the words may refer to the pattern's groups.
_DESCRIPTORS = {
    r"F0semitoneFrom27\.5Hz|F0final": Meaning(PITCH, "pitch"),
    r"[Ll]oudness|audspec_lengthL1norm": Meaning(LOUDNESS, "loudness"),
    r"audspecRasta_lengthL1norm": Meaning(LOUDNESS, "loudness without its steady part"),
    r"pcm_(RMS|LOG)energy": Meaning(LOUDNESS, "energy"),
    r"jitterLocal": Meaning(VOICE_QUALITY, "jitter"),
    r"jitterDDP": Meaning(VOICE_QUALITY, "jitter of the jitter"),
    r"shimmerLocal(dB)?": Meaning(VOICE_QUALITY, "shimmer"),
    r"HNRdBACF|logHNR": Meaning(VOICE_QUALITY, "harmonics-to-noise ratio"),
    r"voicingFinalUnclipped": Meaning(VOICE_QUALITY, "strength of voicing"),
    r"logRelF0-H1-H2": Meaning(VOICE_QUALITY, "first harmonic over the second (breathiness)"),
    r"logRelF0-H1-A3": Meaning(VOICE_QUALITY, "first harmonic over the third formant"),
    r"pcm_fftMag_spectralHarmonicity": Meaning(VOICE_QUALITY, "clarity of the harmonics"),
    r"F(\d)frequency": Meaning(SPECTRUM, r"frequency of formant \1"),
    r"F(\d)bandwidth": Meaning(SPECTRUM, r"bandwidth of formant \1"),
    r"F(\d)amplitudeLogRelF0": Meaning(SPECTRUM, r"strength of formant \1"),
    r"alphaRatio": Meaning(SPECTRUM, "balance of energy above and below 1 kHz (alpha ratio)"),
    r"hammarbergIndex": Meaning(SPECTRUM, "peak below 2 kHz over that above (Hammarberg index)"),
    r"slope(\d+)-(\d+)": Meaning(SPECTRUM, r"slope of the spectrum from \1 to \2 Hz"),
    r"mfcc(\d+)": Meaning(SPECTRUM, r"shape of the spectrum (MFCC \1)"),
    r"mfcc": Meaning(SPECTRUM, "shape of the spectrum (MFCCs)"),
    r"audSpec_Rfilt(\d+)": Meaning(SPECTRUM, r"unsteady energy in auditory band \1"),
    r"audSpec_Rfilt": Meaning(SPECTRUM, "unsteady energy in the auditory bands"),
    r"pcm_zcr": Meaning(SPECTRUM, "rate of zero crossings"),
    r"pcm_fftMag_fband(\d+)-(\d+)": Meaning(SPECTRUM, r"energy from \1 to \2 Hz"),
    r"pcm_fftMag_spectralRollOff(\d+)\.0": Meaning(SPECTRUM, r"frequency above \1% of the energy"),
    r"(pcm_fftMag_)?spectralFlux": Meaning(SPECTRUM, "speed at which the spectrum changes"),
    r"pcm_fftMag_spectralCentroid": Meaning(SPECTRUM, "centre of the spectrum (brightness)"),
    r"pcm_fftMag_spectralEntropy": Meaning(SPECTRUM, "evenness of the spectrum"),
    r"pcm_fftMag_spectralVariance": Meaning(SPECTRUM, "width of the spectrum"),
    r"pcm_fftMag_spectralSkewness": Meaning(SPECTRUM, "skewness of the spectrum"),
    r"pcm_fftMag_spectralKurtosis": Meaning(SPECTRUM, "peakedness of the spectrum"),
    r"pcm_fftMag_spectralSlope": Meaning(SPECTRUM, "slope of the spectrum"),
    r"pcm_fftMag_spectralMaxPos": Meaning(SPECTRUM, "strongest frequency"),
    r"pcm_fftMag_psySharpness": Meaning(SPECTRUM, "sharpness"),
}
_FUNCTIONALS = {
    r"amean": "mean",
    r"posamean|nzgmean": "mean of the values above zero",
    r"rqmean": "root mean square",
    r"stddev|variance": "variation",
    r"stddevNorm": "variation relative to the mean",
    r"range": "range",
    r"pctlrange0-[12]": "range without extremes",
    r"percentile(\d+)\.0": r"percentile \1",
    r"quartile(\d)": r"quartile \1",
    r"iqr(\d)-(\d)": r"range from quartile \1 to \2",
    r"skewness": "skewness",
    r"kurtosis": "weight of the extremes",
    r"flatness": "flatness",
    r"meanRisingSlope": "steepness of the rises",
    r"meanFallingSlope": "steepness of the falls",
    r"stddevRisingSlope": "variation in the rises",
    r"stddevFallingSlope": "variation in the falls",
    r"upleveltime(\d+)": r"time above \1% of the range",
    r"risetime": "time spent rising",
    r"leftctime": "time spent curving upwards",
    r"maxPos": "time of the maximum",
    r"minPos": "time of the minimum",
    r"centroid": "centre in time",
    r"linregc1|qregc2": "trend over the clip",
    r"linregc2|qregc3": "level at the start of the trend",
    r"qregc1": "curvature over the clip",
    r"(lin|q)regerr[AQ]": "distance from the trend",
    r"lpc(\d)": r"course over time (prediction coefficient \1)",
    r"lpgain": "unpredictability",
    r"peakMean(Abs|Rel|MeanDist)?": "height of the peaks",
    r"peakRange(Abs|Rel)": "range of the peaks",
    r"minRangeRel": "range of the troughs",
    r"zcr": "rate of sign changes",
}
# These count or time stretches and peaks, so they measure rhythm whatever the descriptor is.
_TIMING_FUNCTIONALS = {
    r"(ff0_)?meanSegLen": "mean length of its stretches",
    r"(ff0_)?maxSegLen": "longest stretch",
    r"(ff0_)?minSegLen": "shortest stretch",
    r"(ff0_)?segLenStddev": "variation in the length of its stretches",
    r"(ff0_)?nnz": "how long it is present",
    r"meanPeakDist": "time between peaks",
    r"peakDistStddev": "variation in the time between peaks",
    r"numPeaks": "number of peaks",
}
# The words by which users name their own columns. The first group with a match wins.
_KEYWORDS = {
    VOICE_QUALITY: r"jitter|shimmer|hnr|nhr|cpp|harmonicity|roughness|breath|creak|hoarse",
    PITCH: r"(?<![a-z])f0(?!\d)|pitch|semitone|intonation",
    LOUDNESS: r"loud|intensity|(?<![a-z])(energy|rms|level|volume)(?![a-z])",
    SPECTRUM: r"mfcc|spectr|formant|(?<![a-z])f[1-4][_ .-][a-z]|rolloff|vowel|logmel",
    TIMING: r"duration|pause|tempo(?!r)|rhythm|npvi|syllab|(speech|speaking|articulation).?rate",
}


def meaning_of(name: str) -> Meaning:
    """The group and the description of a feature of Eartune's, of openSMILE's or of a user's.

    >>> meaning_of("F0semitoneFrom27.5Hz_sma3nz_percentile80.0")
    Meaning(group='pitch', description='pitch: percentile 80')
    >>> meaning_of("praat_f0_mean"), meaning_of("age")
    (Meaning(group='pitch', description=''), Meaning(group='other', description=''))
    """
    if known := _WHOLE_NAMES.get(name) or _smile_meaning(name):
        return known
    for group, keywords in _KEYWORDS.items():
        if re.search(keywords, name, re.IGNORECASE):
            return Meaning(group, "")
    return Meaning(OTHER, "")


def _smile_meaning(name: str) -> Meaning | None:
    parts = _SMILE_NAME.fullmatch(name)
    if not parts:
        return None
    descriptor = _descriptor(parts["descriptor"] + (parts["index"] or ""))
    if not descriptor:
        return None
    group, words = descriptor
    if parts["delta"]:
        words = f"change in {words}"
    functional = parts["functional"]
    if not functional:
        return Meaning(group, words)
    if timing := _words_for(functional, _TIMING_FUNCTIONALS):
        return Meaning(TIMING, f"{words}: {timing}")
    return Meaning(group, f"{words}: {_words_for(functional, _FUNCTIONALS) or functional}")


def _descriptor(name: str) -> Meaning | None:
    voicing = _VOICING.search(name)
    restriction = _VOICING_WORDS[voicing[0]] if voicing else ""
    unrestricted = _VOICING.sub("", name)
    for pattern, (group, words) in _DESCRIPTORS.items():
        if match := re.fullmatch(pattern, unrestricted):
            return Meaning(group, match.expand(words) + restriction)
    return None


def _words_for(functional: str, table: dict[str, str]) -> str | None:
    for pattern, words in table.items():
        if match := re.fullmatch(pattern, functional):
            return match.expand(words)
    return None
