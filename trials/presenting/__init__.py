"""What a task builds its sections of the report from."""
