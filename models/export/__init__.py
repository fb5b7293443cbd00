"""A trained model as one ONNX graph, from samples to the answer."""
