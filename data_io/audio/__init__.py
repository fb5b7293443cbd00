"""Reading audio files and arrays."""
