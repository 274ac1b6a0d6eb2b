"""The data structures that pass between the stages of the pipeline."""
