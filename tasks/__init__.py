"""Prefect tasks: fan-out, retries and artifacts. No forecasting logic."""
