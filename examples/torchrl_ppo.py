"""TorchRL's PPO learns Duo against the random player.

pip install ".[torchrl]"
python examples/torchrl_ppo.py
"""

from blokus_env.adapters.torchrl import BlokusTorchEnv, as_function

# isort: split
import torch
import typer
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from blokus_agents import FunctionAgent
from blokus_agents.arena import play_match
from blokus_env.adapters.network import BoardNetwork

ROLLOUT, MINIBATCH = 512, 128


def main(variant: str = "duo", steps: int = 20_480, games: int = 400, seed: int = 0) -> None:
    """Train for some of the learner's steps, then play some games against random."""
    torch.manual_seed(seed)
    env = BlokusTorchEnv(32, variant, opponent="random", reward="score", observation="rich")
    env.set_seed(seed)

    network = BoardNetwork(env.rules, width=16)
    actor = ProbabilisticActor(
        TensorDictModule(network, ["observation", "action_mask"], ["logits", "_"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(
        BoardNetwork(env.rules, width=16), ["observation"], ["state_value"], method="value"
    )
    advantage = GAE(gamma=1.0, lmbda=0.7, value_network=critic)
    objective = ClipPPOLoss(actor, critic, entropy_coeff=0.02, normalize_advantage=True)
    optimizer = torch.optim.Adam(objective.parameters(), 3e-3)

    collector = Collector(
        env,
        actor,
        frames_per_batch=ROLLOUT,
        total_frames=steps,
        auto_register_policy_transforms=False,
    )
    for rollout in collector:
        rollout["next", "reward"] /= 20
        with torch.no_grad():
            rollout = advantage(rollout.exclude("logits")).reshape(-1)
        for rows in torch.randperm(ROLLOUT).view(-1, MINIBATCH):
            losses = objective(rollout[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
        print(f"squares a move {20 * rollout['next', 'reward'].mean():.2f}")
    collector.shutdown()

    agent = FunctionAgent(as_function(actor), env.rules, batched=True)
    print(play_match({"trained": agent, "random": "random"}, variant, games=games, seed=seed))


if __name__ == "__main__":
    typer.run(main)
