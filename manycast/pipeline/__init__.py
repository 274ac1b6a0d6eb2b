"""The stages of a run, and the result tables that they write."""
