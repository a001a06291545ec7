"""What to try next and what to do with the outcome, apart from where it runs."""
