"""Plots, the HTML report and text summaries of a stored run."""
