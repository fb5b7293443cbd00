"""Speech recognition with Whisper, for the feature set `asr-meta`."""
