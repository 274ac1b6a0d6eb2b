"""Executors: run picklable jobs in worker processes, with timeouts."""
