"""What is computed from a fit's draws: tables, predictions, comparisons and files."""
