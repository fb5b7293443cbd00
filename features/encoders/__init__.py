"""Pretrained speech encoders as ONNX graphs, and the feature sets that they give."""
