"""The default classifier, and what other classifiers share with it."""
