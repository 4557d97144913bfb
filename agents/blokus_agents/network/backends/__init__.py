"""The architecture's functions, faster. `choice` says when a backend stands in for plain torch."""
