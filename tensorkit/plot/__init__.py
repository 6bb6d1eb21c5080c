"""Pictures of results, through Matplotlib."""
