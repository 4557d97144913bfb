"""A board that people can play on: the page of `blokus play`, and the notebook widget.

Both show the modules in `static/`, which know no rules, and pass their requests to a `Table`.
"""
