"""Where bytes come from: disks, pipes, other machines."""
