"""Predictive distributions: conformal, parametric and bootstrap quantiles."""
