"""The search loop, with its sampling, its record of trials and its ensembles."""
