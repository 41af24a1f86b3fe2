"""A task as its prompts, replies, calls and edits, and the forms in which that is shown."""
