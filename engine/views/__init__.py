"""Read-only projections of the engine, for the screen and for reports."""
