"""The gRPC server, its ledger and deadlines, and the Python client."""
