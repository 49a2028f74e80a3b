"""From a command line to finished jobs: composing, planning, launching and collecting."""
