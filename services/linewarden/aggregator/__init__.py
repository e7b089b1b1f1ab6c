"""Rules: check results in, verdict out."""
