"""From a shop's files to typed transactions, and their splits."""
