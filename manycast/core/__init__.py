"""Errors and ragged arrays, which every other package uses."""
