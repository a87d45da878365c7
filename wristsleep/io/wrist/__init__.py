"""Plain tables and devices' pieces to a `Wrist`."""
