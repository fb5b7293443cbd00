"""Registered models: their versions, the champion rule, packaging and the model card."""
