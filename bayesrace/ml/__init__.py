"""Maximum likelihood, one participant at a time."""
