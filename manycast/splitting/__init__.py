"""Split a panel in time, into rolling-origin folds, and by series, into partitions."""
