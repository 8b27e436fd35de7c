"""One module per group of commands. Each has an `app`, which `main` finds and mounts."""
