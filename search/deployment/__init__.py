"""Using a trained model: on files, on long recordings and behind a server."""
