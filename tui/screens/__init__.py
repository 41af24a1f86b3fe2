"""The main screen, and the pages that open on top of it."""
