"""The built-in rules that find secrets. `engine/redact.py` applies them. Standard library only."""
