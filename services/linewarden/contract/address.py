"""Where a gateway listens, and its clients call, unless they are told otherwise."""

DEFAULT_ADDRESS = "127.0.0.1:50051"
