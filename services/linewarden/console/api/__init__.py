"""The JSON that the page asks for. It serves the page alone, and may change with it."""
