"""Data sets, model families, export and calibration. Nothing else imports torch."""
