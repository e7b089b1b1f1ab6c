"""The default detector, and what other detectors share with it."""
