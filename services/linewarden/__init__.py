"""Visual inspection for plants with many lines: camera frames in, one verdict out."""

import os

# These libraries report usage unless told otherwise, and read the switch when first imported.
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("NNCF_CI", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# gRPC would write a line, outside the log's format, for each stranger's failed TLS handshake.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
