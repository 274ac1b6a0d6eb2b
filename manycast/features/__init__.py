"""Named input features for regression models."""
