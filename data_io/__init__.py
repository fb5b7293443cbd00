"""Audio, manifests, corpora, splits and annotation formats."""
