"""What is sent to a subject, and what it means."""
