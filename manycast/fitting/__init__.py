"""Fit base models to partitions: jobs, global training and the cache."""
