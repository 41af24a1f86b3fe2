"""One module for each command, with `SUMMARY`, `EXAMPLES`, `add_arguments` and `run`.

Name it in `cli._PURPOSES`. All are imported to build the parser, so each imports the engine inside `run` only.
"""
