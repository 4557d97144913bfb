"""A network's weights: in files, as shipped, taken to other games, grown and exported."""
