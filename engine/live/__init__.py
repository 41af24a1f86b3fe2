"""What is true at this moment: status, signals from outside the logs, and acting on an agent."""
