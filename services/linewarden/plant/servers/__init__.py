"""The servers that a plant runs on one machine: how each is fetched, and how it starts."""
