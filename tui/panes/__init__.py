"""The panes of the main screen. Each draws its part of a snapshot and holds no other state than its view."""
