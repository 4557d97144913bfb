"""Stable-Baselines3: an environment, a policy, a rollout buffer and an agent for `MaskablePPO`."""

import copy
import hashlib
import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor

from blokus_env.adapters.extras import needs_extra
from blokus_env.adapters.network import ILLEGAL, BoardNetwork, Function, ModelFunction
from blokus_env.adapters.sb3_wrappers import (
    Normalizer,
    as_shaped_for,
    observation_kind,
    saved_normalizer,
    was_rescaled,
)
from blokus_env.atomic import expanded
from blokus_env.envs.opponents import Opponent
from blokus_env.envs.rewards import win_shares
from blokus_env.envs.starts import reset_options
from blokus_env.envs.vector import BlokusVectorEnv
from blokus_env.game import Game, as_rules
from blokus_env.rules import Rules, VariantLike

with needs_extra("sb3"):
    from sb3_contrib import MaskablePPO
    from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
    from stable_baselines3.common.buffers import RolloutBuffer
    from stable_baselines3.common.save_util import json_to_data, load_from_zip_file
    from stable_baselines3.common.utils import get_device
    from stable_baselines3.common.vec_env.base_vec_env import (
        VecEnv,
        VecEnvIndices,
        VecEnvStepReturn,
    )

__all__ = ["BlokusVecEnv", "BoardPolicy", "PackedMaskBuffer", "SavedModelAgent", "as_function"]


class BlokusVecEnv(VecEnv):
    """The native vector environment, as Stable-Baselines3 wants it.

    Every `info` has "illegal_move" and "opponents". The last of a game also has "seat", "scores"
    and "is_success": whether the learner's side won alone, which is logged as the success rate.

    Args:
        num_envs: How many games run side by side.
        variant: As for `Game`.
        **options: As for `gymnasium.make_vec("Blokus-v0")`.
    """

    def __init__(
        self, num_envs: int, variant: VariantLike | Rules = "classic", **options: Any
    ) -> None:
        self._env = env = BlokusVectorEnv(num_envs, variant, autoreset_mode="SameStep", **options)
        self.rules = env.rules
        super().__init__(num_envs, env.single_observation_space, env.single_action_space)

    def set_opponent(self, opponent: Opponent) -> None:
        """Change the `opponent` in every game, from its next move on."""
        self._env.set_opponent(opponent)

    def set_partner(self, partner: Opponent | None) -> None:
        """Change the `partner` in every game, from its next move on."""
        self._env.set_partner(partner)

    def action_masks(self) -> NDArray[np.int8]:
        """(games, actions), with 1 for each legal action."""
        return self._env.action_masks()

    def reset(self) -> NDArray[np.int8]:
        """Restart every game, and return the observations, (games, rows, columns, planes)."""
        starts = [reset_options(options).get("game") for options in self._options]
        observations, _ = self._env.reset(seed=self._seeds, options={"game": starts})
        self._env._forget_starts()  # in this library, options hold for one episode
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        """Keep the `actions`, of shape (games,), for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Observations (games, rows, columns, planes), rewards and dones (games,), and infos."""
        observations, rewards, terminated, truncated, info = self._env.step(self._actions)
        dones = terminated | truncated
        infos = [{"illegal_move": False, "opponents": drawn} for drawn in info["opponents"]]
        for index in dones.nonzero()[0]:
            seat, scores, illegal, drawn = (
                info["final_info"][key][index]
                for key in ("seat", "scores", "illegal_move", "opponents")
            )
            played_out = terminated[index] and not illegal
            infos[index] = {
                "illegal_move": bool(illegal),
                "opponents": drawn,
                "seat": int(seat),
                "scores": scores,
                "is_success": bool(played_out and win_shares(self.rules, scores)[seat] == 1),
                "terminal_observation": info["final_obs"][index],
                "TimeLimit.truncated": not terminated[index],
            }
        return observations, rewards.astype(np.float32), dones, infos

    def has_attr(self, attr_name: str) -> bool:
        """Whether `get_attr` knows `attr_name`."""
        return attr_name == "seat" or hasattr(self._env, attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """The attribute `attr_name` for the games in `indices`, or for all."""
        return self._chosen(self._env.get_attr(attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set `attr_name`, "opponent" or "partner", to `value`. `indices` must be all games."""
        self._require_all(indices)
        self._env.set_attr(attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call `method_name` with `args` and `kwargs`, and give a result for each game.

        Only "action_masks" and "render" take `indices` that leave games out.
        """
        if method_name not in ("action_masks", "render"):
            self._require_all(indices)
        return self._chosen(self._env.call(method_name, *args, **kwargs), indices)

    def _chosen(self, values: Sequence[Any], indices: VecEnvIndices) -> list[Any]:
        return [values[index] for index in self._get_indices(indices)]

    def _require_all(self, indices: VecEnvIndices) -> None:
        if sorted(self._get_indices(indices)) != list(range(self.num_envs)):
            raise ValueError(f"the games share their settings, so {indices=} must be None")

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        """False for each game in `indices`, whatever the `wrapper_class`."""
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Any]:
        """A frame for each game."""
        return self._env.render()

    def close(self) -> None:
        """Close the vector environment."""
        self._env.close()


class BoardPolicy(MaskableActorCriticPolicy):
    """A `BoardNetwork` as a policy. It refuses to choose an action without a mask.

    The library passes `observation_space`, `action_space` and `lr_schedule`. The other arguments
    are its `policy_kwargs`.

    Args:
        rules: Those of the environment. They are required.
        width: The number of channels.
        depth: The number of residual layers.
        optimizer_class: A torch optimiser.
        optimizer_kwargs: Further keywords for it.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Any,
        rules: VariantLike | Rules | None = None,
        width: int = 24,
        depth: int = 2,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
    ) -> None:
        if rules is None:
            raise ValueError('BoardPolicy needs policy_kwargs={"rules": env.unwrapped.rules}')
        self.rules = rules = as_rules(rules)
        wanted = rules.observation_shape, spaces.Discrete(rules.num_actions)
        if (observation_space.shape, action_space) != wanted:
            raise ValueError(
                f"{rules} with observation={rules.observation!r} has observations {wanted[0]} and "
                f"{wanted[1]}, but the environment has {observation_space.shape} and {action_space}"
            )
        self._size = {"width": width, "depth": depth}
        optimizer: Any = {"optimizer_class": optimizer_class, "optimizer_kwargs": optimizer_kwargs}
        super().__init__(observation_space, action_space, lr_schedule, **optimizer)

    def _build(self, lr_schedule: Any) -> None:
        self.network = BoardNetwork(self.rules, **self._size)
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = "observation_space", "action_space", "rules", "optimizer_class", "optimizer_kwargs"
        given = {name: getattr(self, name) for name in names}
        return {**given, **self._size, "lr_schedule": self._dummy_schedule}

    def _choices(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor, Tensor]:
        """The legal actions and their log-probabilities in padded rows, and the values.

        A softmax over all actions would cost as much as the network does.
        """
        rows, legal, logits, values = self.network.legal_logits(observations, _required(masks))
        counts = rows.bincount(minlength=len(values))
        columns = torch.arange(len(rows), device=rows.device) - (counts.cumsum(0) - counts)[rows]
        shape = len(values), max(int(counts.max()), 1)
        actions = legal.new_full(shape, -1).index_put((rows, columns), legal)
        padded = logits.new_full(shape, ILLEGAL).index_put((rows, columns), logits)
        return actions, padded.log_softmax(1), values

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Actions (n,), values (n, 1) and the actions' log-probabilities (n,).

        Args:
            obs: (n, rows, columns, planes).
            deterministic: Take the likeliest action instead of sampling.
            action_masks: (n, actions). They are required.
        """
        actions, log_probs, values = self._choices(obs, action_masks)
        chosen = log_probs.argmax(1)[:, None] if deterministic else log_probs.exp().multinomial(1)
        return actions.gather(1, chosen)[:, 0].clamp(0), values, log_probs.gather(1, chosen)[:, 0]

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Values (n, 1), and the log-probabilities (n,) of `actions` (n,), and entropies (n,).

        `obs` and `action_masks` are as for `forward`.
        """
        legal, log_probs, values = self._choices(obs, action_masks)
        taken = log_probs.masked_fill(legal != actions.reshape(-1, 1), ILLEGAL).amax(1)
        return values, taken, -(log_probs.exp() * log_probs).sum(1)

    def _predict(
        self, observation: Any, deterministic: bool = False, action_masks: Any = None
    ) -> Tensor:
        return self.forward(observation, deterministic, action_masks)[0]

    def predict_values(self, obs: Any) -> Tensor:
        """Values (n, 1) of `obs`, (n, rows, columns, planes)."""
        return self.network.value(obs)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        """The policy over all actions, for `obs` and `action_masks` as `forward` takes them."""
        return self.action_dist.proba_distribution(self.network(obs, _required(action_masks))[0])


def _required(masks: Any) -> Any:
    if masks is None:
        raise ValueError(
            "this policy needs action_masks. Pass them to predict(), and evaluate with "
            "evaluate_policy or MaskableEvalCallback from sb3_contrib.common.maskable, "
            "since those of stable_baselines3 leave the masks out"
        )
    return masks


class PackedMaskBuffer(MaskableRolloutBuffer):
    """A rollout buffer with one bit for each action of its `action_space`, instead of 32."""

    action_space: spaces.Discrete

    def reset(self) -> None:
        """Empty the buffer."""
        self.mask_dims = -(-int(self.action_space.n) // 8)
        self.action_masks = np.full((self.buffer_size, self.n_envs, self.mask_dims), 255, np.uint8)
        RolloutBuffer.reset(self)

    def add(self, *args: Any, action_masks: NDArray[Any] | None = None, **kwargs: Any) -> None:
        """Store a step with its `action_masks`, (games, actions).

        `args` and `kwargs` are those of the library's own buffer.
        """
        if action_masks is not None:
            action_masks = np.packbits(action_masks.reshape(self.n_envs, -1) != 0, axis=1)
        super().add(*args, action_masks=action_masks, **kwargs)

    def _get_samples(self, batch_inds: NDArray[Any], env: Any = None) -> Any:
        masks = np.unpackbits(self.action_masks[batch_inds], 1, int(self.action_space.n))
        samples = super()._get_samples(batch_inds, env)
        return samples._replace(action_masks=self.to_torch(masks.view(bool), copy=False))


def as_function(model: MaskablePPO | MaskableActorCriticPolicy) -> Function:
    """The likeliest legal actions of any `model` or policy, as a function for `FunctionAgent`.

    It maps observations (..., rows, columns, planes) and masks (..., actions) to actions, and
    follows the weights as they change. A copy in another process keeps those that it was sent.
    Integer observations pass through the `VecNormalize` of a model's environment, if it has one.
    """
    # A model also holds its environment, whose processes cannot be pickled.
    policy = getattr(model, "policy", model)
    wrapper = getattr(model, "get_vec_normalize_env", lambda: None)()
    if wrapper is None and not was_rescaled(vars(model)):
        return ModelFunction("sb3_policy", _best_actions, policy)
    return ModelFunction("sb3_policy", _best_rescaled, (policy, wrapper and Normalizer(wrapper)))


def _best_rescaled(parts: Any, observation: NDArray[Any], mask: NDArray[Any]) -> NDArray[np.int64]:
    policy, normalizer = parts
    if np.asarray(observation).dtype.kind != "f":  # or the caller has seen to it
        if normalizer is None:
            raise ValueError(
                "this model learned from rescaled observations, and these are raw. Load it with "
                "its environment, as in MaskablePPO.load(path, VecNormalize.load(statistics, env))"
            )
        observation = normalizer(as_shaped_for(policy.observation_space, observation, mask))
    return _best_actions(policy, observation, mask)


def _best_actions(policy: Any, observation: NDArray[Any], mask: NDArray[Any]) -> NDArray[np.int64]:
    observation = as_shaped_for(policy.observation_space, observation, mask)
    return np.asarray(policy.predict(observation, action_masks=mask, deterministic=True)[0])


class SavedModelAgent:
    """A saved `MaskablePPO` model as an agent: the spec `sb3:PATH`.

    Loading unpickles the file, which can run any code in it. A model that was trained under
    `VecNormalize` needs its statistics beside it: `model_vecnormalize.pkl` for `model.zip`.

    Args:
        path: What `model.save` wrote, with or without its ".zip".
        seed: For sampling.
        temperature: Above zero, it samples instead of playing its likeliest move.
        device: Where the policy runs.

    Attributes:
        rules: The game that a `BoardPolicy` was trained for. Other policies do not say, so they
            have None, and play whichever game has their observation and action spaces.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        seed: int | None = None,
        temperature: float = 0.0,
        device: torch.device | str = "auto",
    ) -> None:
        if not 0 <= temperature < np.inf:
            raise ValueError(f"temperature must be zero or more, not {temperature!r}")
        self.name, self.temperature = f"sb3:{os.fspath(path)}", temperature
        policy, self._normalizer = _load_policy(expanded(path))
        self.policy = policy.to(get_device(device)).eval()
        self.rules = self.policy.rules if isinstance(self.policy, BoardPolicy) else None
        self._generator = np.random.default_rng(seed)

    def with_seed(self, seed: int) -> Self:
        """The same policy, sampling from another `seed`."""
        agent = copy.copy(self)
        agent._generator = np.random.default_rng(seed)
        return agent

    def supports(self, rules: Rules) -> bool:
        """Whether `rules` have the board, pieces and colours that the model was trained for.

        ValueError if its actions fit, but a wrapper such as `VecFrameStack` made its observations.
        """
        return self._observation(rules) is not None

    def _observation(self, rules: Rules) -> str | None:
        if own := self.rules:
            fits = own.actions is rules.actions and own.num_colors == rules.num_colors
            return own.observation if fits else None
        if self.policy.action_space != spaces.Discrete(rules.num_actions):
            return None
        return observation_kind(self.policy.observation_space, rules, self.name)

    def weight_hash(self, rules: Rules) -> str:
        """The SHA-256 checksum of the policy's tensors and any statistics, whatever the `rules`."""
        arrays = [tensor.cpu().numpy() for tensor in self.policy.state_dict().values()]
        arrays += self._normalizer.arrays() if self._normalizer else []
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def act(self, game: Game) -> int:
        """The action for the colour to move in `game`."""
        return self.act_batch([game])[0]

    @torch.no_grad()
    def act_batch(self, games: Sequence[Game]) -> list[int]:
        """An action for each of `games`."""
        if not games:
            return []
        observations: NDArray[Any] = np.stack([self._observe(game) for game in games])
        observations = observations.reshape(-1, *self.policy.observation_space.shape)
        if self._normalizer:
            observations = self._normalizer(observations)
        masks = np.stack([game.action_mask() for game in games])
        choices = self.policy.get_distribution(self.policy.obs_to_tensor(observations)[0], masks)
        actions = []
        for game, logits in zip(games, choices.distribution.logits.cpu().numpy(), strict=True):
            legal = game.legal_actions()
            noise = self.temperature and self.temperature * self._generator.gumbel(size=len(legal))
            actions.append(int(legal[np.argmax(logits[legal] + noise)]))
        return actions

    def _observe(self, game: Game) -> NDArray[np.int8]:
        if game.is_over:
            raise ValueError("the game is over, so there is no move to choose")
        if (kind := self._observation(game.rules)) is None:
            own = self.rules or f"{self.policy.action_space} and {self.policy.observation_space}"
            raise ValueError(f"{self.name} was trained for {own}, and cannot play {game.rules}")
        return game.with_observation(kind).observe()

    def __repr__(self) -> str:
        return f"SavedModelAgent({self.name})"


def _load_policy(path: Path) -> tuple[Any, Normalizer | None]:
    """The policy, and what its observations pass through.

    `MaskablePPO.load` would also reseed Python, NumPy and torch, make a rollout buffer, and
    unpickle schedules, which may be another Python's byte code.
    """
    if not path.is_file() and not (path := Path(f"{path}.zip")).is_file():
        raise ValueError(f"there is no file {path.with_suffix('')}; give sb3:PATH of a saved model")
    try:
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read("data"))
        needed = "policy_class", "observation_space", "action_space", "policy_kwargs"
        seen = {key: saved.get(key) for key in ("_last_obs", "_last_original_obs")}
        data = json_to_data(json.dumps({key: saved[key] for key in needed} | seen))
        kind, observations, actions, settings = (data[key] for key in needed)
        if not issubclass(kind, MaskableActorCriticPolicy):
            raise ValueError(f"its policy, {kind.__name__}, takes no action masks")
        with torch.random.fork_rng(devices=[]):  # loading must not use up the caller's randomness
            policy = kind(observations, actions, kind._dummy_schedule, **settings)
        policy.load_state_dict(load_from_zip_file(path, False, device="cpu")[1]["policy"])
    except Exception as error:  # unpickling can raise anything
        raise ValueError(f"cannot read {path} as a saved MaskablePPO model: {error}") from error
    return policy, saved_normalizer(path, data)
