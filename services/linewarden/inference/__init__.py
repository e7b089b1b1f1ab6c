"""Model runtimes, and how each kind of check reads its model."""
