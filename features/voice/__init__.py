"""The feature set `voice`: the measures that clinicians cite, computed by Praat."""
