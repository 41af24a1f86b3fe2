"""The program that `agenteye run` starts: its environment, its process and its output."""
