"""Plays a game with an exported policy, in onnxruntime and without torch.

blokus export pretrained duo.onnx --variant duo
python examples/onnx_game.py duo.onnx
"""

import json
import sys

import onnxruntime

import blokus_env


def main(path: str) -> blokus_env.Game:
    """The policy is player 0, and the others play a largest piece."""
    session = onnxruntime.InferenceSession(path)
    options = json.loads(session.get_modelmeta().custom_metadata_map["game"])
    env = blokus_env.BlokusGymEnv(**options, opponent="greedy", seat=0)
    (observation, info), over = env.reset(seed=0), False
    while not over:
        inputs = {"observation": observation[None], "mask": info["action_mask"][None]}
        logits, values = session.run(["logits", "values"], inputs)
        action = logits[0].argmax()
        print(f"{env.game.notation(action):<24} expects a margin of {values[0, 0]:+.1f}")
        observation, _, over, _, info = env.step(action)
    print("Scores:", env.game.scores.tolist())
    return env.game


if __name__ == "__main__":
    main(sys.argv[1])
