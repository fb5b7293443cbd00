"""The study file, the coordinator, tracking, the registry, experiments and reports."""
