"""The screens that read, search and resume conversations. `Conversations` in `opener.py` opens them."""
