"""From a frame to model input: decode, locate, crop, tile."""
