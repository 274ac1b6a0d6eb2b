"""Models made of other models: blends, the average and a winner per series."""
