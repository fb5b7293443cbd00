"""Writing a model as an ONNX file: its description, and the check against `predict`."""
