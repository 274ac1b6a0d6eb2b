"""Stored results: every run under `runs/`, and `latest`, which is always one complete run."""
