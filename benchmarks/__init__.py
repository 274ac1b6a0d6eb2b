"""Side-by-side measurements of speed and accuracy."""
