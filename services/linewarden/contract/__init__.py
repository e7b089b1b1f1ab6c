"""The generated gRPC stubs, and the few value types that every layer shares."""
