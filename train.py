"""The same as `blokus train`."""

import sys

from blokus_agents.commands import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
