"""Writing and running ONNX graphs, and the steps of signal processing as parts of one."""
