"""Which recipe each line runs, and changing that, for `serve` and the plant alike."""
