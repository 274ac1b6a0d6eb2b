"""Totals over series and over time: hierarchies, reconciliation and the distributions of sums."""
