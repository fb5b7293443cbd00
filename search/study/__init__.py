"""The study file, its search space, and the plan that follows from it."""
