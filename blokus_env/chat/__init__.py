"""Blokus in text, for language models: the prompt, the reader of replies and the environment."""

from blokus_env.chat.env import BlokusChatEnv
from blokus_env.chat.prompts import correction, prompt
from blokus_env.chat.replies import MAX_REPLY, read_move

__all__ = ["MAX_REPLY", "BlokusChatEnv", "correction", "prompt", "read_move"]
