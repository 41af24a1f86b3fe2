"""Following files and turning them into batches, with the cache that makes a start warm."""
