"""What a network computes, in plain torch. Nothing here knows of a backend or of a file."""
