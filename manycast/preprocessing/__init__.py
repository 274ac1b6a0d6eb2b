"""Prepare one fold's history for a model: imputation, outliers and transforms."""
