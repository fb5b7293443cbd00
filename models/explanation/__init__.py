"""What a trained model relies on: its features, an encoder's layers, and stretches of a clip."""
