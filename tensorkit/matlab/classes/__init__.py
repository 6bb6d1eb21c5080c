"""The Toolbox's nine classes. They convert into each other, so each reaches the others as `ttb`."""
