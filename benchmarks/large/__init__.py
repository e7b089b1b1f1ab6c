"""Every command, RPC and console page, on small inputs and on large ones: docs/large.md."""
