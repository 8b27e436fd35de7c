"""The commands, which `main` lists. Each parses its arguments, calls the API and renders the result."""
