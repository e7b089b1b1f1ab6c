"""What a service shows of itself: metrics, probes, status, logs and traces."""
