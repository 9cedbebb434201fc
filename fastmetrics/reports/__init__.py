"""All the usual figures at once."""
