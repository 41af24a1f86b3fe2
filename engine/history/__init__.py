"""The one database: what each log said, and what follows from the logs that a command asks for."""
