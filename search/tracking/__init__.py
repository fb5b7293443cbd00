"""MLflow's runs, views and user interface."""
