"""A network as source code or as ONNX nodes, for the exports of models and of policies."""
