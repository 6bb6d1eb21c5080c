"""The Toolbox's algorithms: its options, starts, stopping rules and outputs around ours."""
