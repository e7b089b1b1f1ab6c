"""Generated from proto/linewarden/v1 by `make proto`."""
