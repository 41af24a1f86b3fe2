"""Rules that watch event time, and the alerts they raise."""
