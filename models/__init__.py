"""Model families, mixup, the training loop and the Classifier."""
