"""Multi-label data: each row has any number of labels."""
