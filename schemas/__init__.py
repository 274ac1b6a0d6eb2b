"""The shape of every table, and the settings of a run."""
