"""A line that needs no camera: rendered bottles, trained on and inspected."""
