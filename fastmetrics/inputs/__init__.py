"""From users' containers to plain numeric arrays of keys."""
