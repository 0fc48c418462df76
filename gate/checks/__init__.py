"""The gate's checks, one kind a file."""
