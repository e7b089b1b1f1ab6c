"""The distributed size: Redis queues, Ray Serve deployments, and a launcher for one machine."""
