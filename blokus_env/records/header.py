"""Which game a record holds: Pentobi's GM property, and ours for what that cannot say."""

import re
from typing import Any

from blokus_env.game import Game
from blokus_env.records.errors import Fault, excerpt
from blokus_env.records.node import Node, Properties
from blokus_env.rules import GAME_OPTIONS, VARIANTS, Rules, checks, get_rules
from blokus_env.rules.custom import PREFIX
from blokus_env.rules.variants import PUBLISHED

PRIVATE = "BLOKUSENV"
VERSION = 1

_CUSTOM = "Blokus Custom"
PENTOBI_GAMES: dict[str, dict[str, Any]] = {
    "Blokus": {"variant": "classic", "players": 4, "start": "fixed"},
    "Blokus Two-Player": {"variant": "classic", "players": 2, "start": "fixed"},
    "Blokus Three-Player": {"variant": "classic", "players": 3, "start": "fixed"},
    "Blokus Duo": {"variant": "duo", "players": 2, "start": "fixed"},
    "Blokus Junior": {"variant": "junior", "players": 2, "start": "fixed"},
    "Blokus Trigon": {"variant": "trigon", "players": 4},
    "Blokus Trigon Two-Player": {"variant": "trigon", "players": 2},
    "Blokus Trigon Three-Player": {"variant": "trigon", "players": 3},
}
_OWN_GAMES: dict[str, dict[str, Any]] = {"Blokus 3D": {"variant": "3d"}, _CUSTOM: {}}
_IMPLIED = PENTOBI_GAMES | _OWN_GAMES
_SGF_GAMES = {
    "1": "Go",
    "2": "Othello",
    "3": "chess",
    "4": "Gomoku",
    "6": "backgammon",
    "11": "Hex",
}
_LONGEST_SETTING = 10_000


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()


_NAMES = {_plain(name): name for name in _IMPLIED}


def write_header(rules: Rules) -> Properties:
    """The root properties for some rules. Ours is left out if GM says everything."""
    options = rules.options
    if not isinstance(options["variant"], str):
        raise ValueError(
            f"a record stores its variant's name, and {rules.variant!r} does not lead to this one; "
            "add the variant to blokus_env.rules.VARIANTS under a name of its own"
        )
    name = next(
        name
        for name, implied in _IMPLIED.items()
        if all(options[key] == value for key, value in implied.items() if key != "start")
    )
    implied = (
        get_rules(**PENTOBI_GAMES[name]).options if name in PENTOBI_GAMES else _OWN_GAMES[name]
    )
    settings = [f"{k}={_written(v)}" for k, v in options.items() if v != implied.get(k)]
    private = {PRIVATE: [f"version={VERSION}", *settings]} if settings else {}
    return {"GM": [name], "CA": ["UTF-8"], **private}


def _written(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def read_header(root: Node) -> Rules:
    name, settings = _game_name(root), _settings(root)
    variant = str(settings.get("variant", ""))
    if name == _CUSTOM and not variant.startswith(PREFIX):
        added = {_squeezed(key): key for key in VARIANTS if key not in PUBLISHED}
        if variant not in added:
            reason = f"a custom game needs {PRIVATE}[variant={PREFIX}...], or the name of a variant"
            raise Fault(f"{reason} that was added to blokus_env.rules.VARIANTS", root, "GM")
        settings["variant"] = added[variant]
    for key, value in _IMPLIED[name].items():
        if key != "start" and settings.get(key, value) != value:
            raise Fault(f"this game has {key}={value}, but {PRIVATE} says otherwise", root, "GM")
    try:
        return Game(**_IMPLIED[name] | settings).rules
    except ValueError as error:
        raise Fault(excerpt(str(error), 300), root, PRIVATE) from None


def leaves_start_open(root: Node) -> bool:
    """Whether fixed starts are only assumed, because the record does not say."""
    return "start" in _IMPLIED[_game_name(root)] and "start" not in _settings(root)


def _game_name(root: Node) -> str:
    if "GM" not in root.properties:
        raise Fault("the first node has no GM property to name the game, as in GM[Blokus]", root)
    given = " ".join(root.properties["GM"]).strip()
    if name := _NAMES.get(_plain(given[:200])):
        return name
    other = _SGF_GAMES.get(given) or repr(excerpt(given))
    reason = f"this is a record of {other}, which is not supported; the games are "
    raise Fault(reason + ", ".join(_IMPLIED), root, "GM")


def _settings(root: Node) -> dict[str, Any]:
    if PRIVATE not in root.properties:
        return {}
    settings = {}
    for index, text in enumerate(root.properties[PRIVATE]):
        key, _, value = _squeezed(text).partition("=")
        if key in settings or len(text) > _LONGEST_SETTING:
            reason = "this setting is given twice" if key in settings else "this is too long"
            raise Fault(reason, root, PRIVATE, index)
        settings[key] = value if key == "variant" else _read(value)
    version = settings.pop("version", None)
    if type(version) is not int or version < 1:
        raise Fault(f"this property needs a value such as [version={VERSION}]", root, PRIVATE)
    if version > VERSION:
        reason = f"version {version} is newer than this release reads; upgrade blokus-env"
        raise Fault(reason, root, PRIVATE)
    try:
        checks.known_names("option", settings, GAME_OPTIONS)
    except ValueError as error:
        raise Fault(excerpt(str(error), 300), root, PRIVATE) from None
    return settings


def _squeezed(text: str) -> str:
    return "".join(text.lower().split())


def _read(value: str) -> Any:
    if re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9})?", value):
        numbers = tuple(map(int, value.split(",")))
        return numbers if len(numbers) > 1 else numbers[0]
    return {"true": True, "false": False}.get(value, value)


def read_names(root: Node, rules: Rules) -> list[str | None]:
    values = map(root.properties.get, name_properties(rules))
    return [value[0] if value else None for value in values]


def name_properties(rules: Rules) -> list[str]:
    """The property that holds each player's name."""
    return [f"P{letter}" for letter in letters(rules.num_players)]


def letters(count: int) -> str:
    """What SGF calls each of so many colours, or players."""
    return "BW" if count == 2 else "1234"[:count]
