"""From bytes to records, and what a reader builds on."""
