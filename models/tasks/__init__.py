"""What a model predicts. Each kind of target is one module."""
