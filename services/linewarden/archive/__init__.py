"""Parts and their verdicts out to storage, and back."""
