"""`Rules`: everything about one game that does not change while it is played."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any, SupportsIndex

import cloudpickle  # type: ignore[import-untyped, unused-ignore]
import numpy as np
from numpy.typing import NDArray

from blokus_env.rules import checks, custom
from blokus_env.rules.actions import Placement, actions_for
from blokus_env.rules.lattice import Cell
from blokus_env.rules.options import Options, VariantLike, name_of, resolve
from blokus_env.rules.planes import OBSERVATIONS, Planes
from blokus_env.rules.seating import seat
from blokus_env.rules.symmetry import Symmetry, symmetries
from blokus_env.rules.variants import PUBLISHED, Variant


class Rules:
    """All that stays the same during a game. Games with the same options share the object.

    Get one from `get_rules` or `game.rules`, which check the `options` and the `observation`.

    Attributes:
        variant: Its name.
        observation: "default" or "rich".
        num_players: How many players choose moves.
        num_colors: How many sets of pieces there are.
        color_names: In turn order.
        piece_names: In the order of their actions.
        bonus: For placing every piece, and for doing so with the single cell last.
        num_actions: The size of the action space.
        action_shape: (orientations of all pieces, *board.shape), to reshape a mask or a policy.
        observation_shape: (rows, columns, planes).
        plane_names: One for each plane of an observation.
        planes: Its `board_names` and `vector_names` name the parts from `split_observation`.
    """

    def __init__(self, options: Options, observation: str) -> None:
        self._options = options
        table = options.field
        self.variant = options.variant.name
        self.observation = observation
        self.geometry = table.geometry()
        self.pieces = options.variant.pieces()
        self.piece_names = tuple(piece.name for piece in self.pieces)
        self.color_names = table.colors
        self.num_colors = len(table.colors)
        self.num_players = options.players
        self.seating = seat(self.num_colors, options.players, options.teams, options.fourth_color)
        self.bonus = options.bonus or (0, 0)

        starts = tuple(self.geometry.read_cells(table.starts)) if table.starts else ()
        self.starts: tuple[tuple[Cell, ...], ...] = tuple(
            (starts[color],) if options.start == "fixed" else starts
            for color in range(self.num_colors)
        )
        """For each colour, the cells of which its first piece must cover one."""

        self.actions = actions_for(self.geometry, self.pieces)
        self.action_shape = self.actions.shape
        self.num_actions = self.actions.count
        self.planes = Planes(self.geometry, self.pieces, self.num_colors, observation)
        self.plane_names = self.planes.names
        self.observation_shape = self.planes.shape

    @property
    def options(self) -> dict[str, Any]:
        """The game options that apply: `Game(**rules.options)` is this game.

        They are plain values, except for a `Variant` that no name leads to.
        """
        variant = self._options.variant
        values = {**vars(self._options), "variant": name_of(variant) or variant}
        return {name: value for name, value in values.items() if value is not None}

    def with_observation(self, observation: str) -> "Rules":
        """The same game with the "default" or the "rich" `observation`."""
        return _shared(self._options, checks.one_of("observation", observation, OBSERVATIONS))

    def encode(self, piece: int | str, orientation: int, position: Sequence[int]) -> int:
        """The action for a `piece` (by number or name), its `orientation` and its `position`."""
        return self.actions.encode(piece, orientation, position)

    def decode(self, action: SupportsIndex) -> Placement:
        """The (piece, orientation, position) that `action` stands for."""
        return self.actions.decode(action)

    @property
    def covers(self) -> NDArray[np.int16]:
        """(actions, n): the flat indices of the cells that each action covers, and then -1."""
        return self.actions.covers

    @property
    def borders(self) -> NDArray[np.int16]:
        """(actions, n): like `covers`, the cells that it meets along an edge (in 3D, a face)."""
        return self.actions.borders

    @property
    def touches(self) -> NDArray[np.int16]:
        """(actions, n): like `covers`, the cells that it meets only at a corner (3D: an edge)."""
        return self.actions.touches

    @cached_property
    def symmetries(self) -> tuple[Symmetry, ...]:
        """The turns and flips of the board, starting with the identity."""
        return symmetries(self.actions, self.planes)

    def split_observation(self, observation: Any) -> tuple[Any, Any]:
        """Take `observation` apart: an array or a tensor of (..., rows, columns, planes).

        Returns:
            The maps, (..., rows, columns, board planes), and the vector, (..., entries).
        """
        return self.planes.split(observation)

    @property
    def hand_size(self) -> int:
        """How many pieces a colour starts with, counting copies."""
        return sum(piece.copies for piece in self.pieces)

    @cached_property
    def score_range(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Two arrays (players,): scores that nothing falls below, and that nothing exceeds."""
        cells = sum(piece.size * piece.copies for piece in self.pieces)
        lowest, highest = 0, cells + max(self.bonus)
        if self.geometry.stacked:
            lowest = -self.hand_size
            highest = min(cells, int(self.geometry.on_board[0].sum()))
        colors = self.seating.weights.sum(1)
        return lowest * colors, highest * colors

    def __reduce__(self) -> tuple[Any, ...]:
        variant, options = self._options.variant, self.options
        name = options.pop("variant")
        rebuild = partial(get_rules, observation=self.observation, **options)
        if isinstance(name, str) and (name in PUBLISHED or name.startswith(custom.PREFIX)):
            return rebuild, (name,)
        # Another process may not have this variant in its VARIANTS.
        return _from_pickled_variant, (rebuild, cloudpickle.dumps(variant))

    def __repr__(self) -> str:
        return f"Rules({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"


_shared = cache(Rules)


def _from_pickled_variant(rebuild: Callable[[Variant], Rules], variant: bytes) -> Rules:
    return rebuild(cloudpickle.loads(variant))


def get_rules(
    variant: VariantLike = "classic", *, observation: str = "default", **options: Any
) -> Rules:
    """The rules of a game. ValueError lists what is allowed if the options make no sense.

    Args:
        variant: A variant's name, a `Variant`, or the arguments of `custom` as a mapping.
        observation: "default" or "rich".
        **options: `players`, `teams`, `fourth_color`, `start`, `board` and `bonus`.
    """
    observation = checks.one_of("observation", observation, OBSERVATIONS)
    return _shared(resolve(variant, options), observation)
