"""Degraded copies of clips: varied ones to train on, and fixed conditions to evaluate in."""
