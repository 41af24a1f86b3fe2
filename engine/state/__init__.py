"""What the engine remembers: tasks, spans, log lines."""
