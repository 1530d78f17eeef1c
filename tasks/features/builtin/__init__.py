"""The model that needs no torch: DINOv2-small, with 8-bit weights, on ONNX Runtime."""
