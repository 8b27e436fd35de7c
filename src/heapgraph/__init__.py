"""Find what a Ruby process keeps, who keeps it and which line to change."""
