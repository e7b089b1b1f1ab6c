"""Rejects out to storage, and back."""
