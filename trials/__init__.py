"""What is tried: the tasks and their methods. Nothing here imports `ray` or `harness`."""
