"""Convert arrays to validated result tables."""
