"""What every stage stands on: limits, warnings, threads and compilation."""
