"""Finding an agent's process, pane and state on the machine where it runs."""
