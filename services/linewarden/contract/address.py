"""Where a gateway listens, and where its clients call and send parts, unless told otherwise."""

DEFAULT_ADDRESS = "127.0.0.1:50051"
DEFAULT_LINE = "default"
CONSOLE_ADDRESS = "127.0.0.1:8050"
