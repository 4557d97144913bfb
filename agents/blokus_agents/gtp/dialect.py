"""How the protocol names games and colours."""

from blokus_env import Rules, as_rules, get_rules

GAMES = {
    "Blokus": ("classic", 4),
    "Blokus Two-Player": ("classic", 2),
    "Blokus Three-Player": ("classic", 3),
    "Blokus Duo": ("duo", 2),
    "Blokus Junior": ("junior", 2),
    "Blokus Trigon": ("trigon", 4),
    "Blokus Trigon Two-Player": ("trigon", 2),
    "Blokus Trigon Three-Player": ("trigon", 3),
}
"""The variant and the number of players, by the name for `set_game`."""
GAME_IDS = dict(
    zip(
        ("classic", "classic_2", "classic_3", "duo", "junior", "trigon", "trigon_2", "trigon_3"),
        GAMES,
        strict=True,
    )
)
"""The names for Pentobi's `--game` flag."""
ENGINE_GAMES = (
    "GTP has only Classic, Duo, Junior and Trigon, with the usual bonus and any fourth colour "
    "shared, and an engine may know fewer"
)


def rules_named(name: str) -> Rules:
    variant, players = GAMES[name]
    return get_rules(variant, players=players, start="fixed")


def game_name(rules: Rules) -> str | None:
    """The name of the game that these rules would be with fixed starts, if it has one.

    Two teams place and score exactly as two players with two colours each.
    """
    options = rules.options
    if options["teams"]:
        options.update(teams=False, players=2)
    for name, game in GAMES.items():
        if game == (options["variant"], options["players"]):
            same = get_rules(**{**options, "start": "fixed"}) is rules_named(name)
            return name if same else None
    return None


def with_fixed_starts(rules: Rules) -> Rules:
    """The same rules with fixed starts, if the protocol has such a game."""
    return as_rules(rules, start="fixed") if game_name(rules) else rules


def color_ids(rules: Rules) -> str:
    return "bw" if rules.num_colors == 2 else "1234"[: rules.num_colors]
