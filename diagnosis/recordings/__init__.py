"""What the many processes of a recording say together. Each process's own verdict is `judge`'s."""
