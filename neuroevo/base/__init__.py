"""What every other part uses: array checks, options, tags for stored classes, and types."""
