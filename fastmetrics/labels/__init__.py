"""What a label is, which spellings are suspect, and how sets of labels are ordered and joined."""
