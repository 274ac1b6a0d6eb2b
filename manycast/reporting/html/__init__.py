"""report.html: one self-contained file, built from a run's tables and figures."""
