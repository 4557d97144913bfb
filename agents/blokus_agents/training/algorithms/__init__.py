"""The built-in ways to learn. `candidates` and `playouts` serve lookahead."""
