"""Running a program at a terminal, and typing to it as its user would."""
