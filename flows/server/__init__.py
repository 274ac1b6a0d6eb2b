"""The Prefect server process, its middleware, the deployments and the worker."""
