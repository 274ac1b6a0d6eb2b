"""What a competent user would write instead. Each runs as a command of its own."""
