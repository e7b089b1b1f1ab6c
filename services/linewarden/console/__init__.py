"""The web page: every line live, its rejects, their reviews, and the alarms."""
