"""Gets heap dumps out of live Ruby processes."""
