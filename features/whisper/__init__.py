"""Features from Whisper checkpoints, without PyTorch."""
