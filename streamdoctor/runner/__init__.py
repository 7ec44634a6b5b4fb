"""Planning scenarios, and running them: here, on all cores or on a cluster."""
