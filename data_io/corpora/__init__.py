"""From a study's description of a corpus to its examples."""
