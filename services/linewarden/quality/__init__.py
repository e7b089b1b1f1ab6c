"""The quality loop: drift alarms, reviews, exports, and evidence for a new recipe."""
