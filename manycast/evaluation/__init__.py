"""Accuracy metrics, residual diagnostics and the leaderboard."""
