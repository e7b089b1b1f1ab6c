"""The plant on one machine: `linewarden up`, and each service alone."""
