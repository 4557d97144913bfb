"""Teaches a small language model to place pieces, by GRPO with TRL on generated puzzles.

    pip install trl
    python examples/trl_grpo.py

GRPO learns from differences in reward, and a small model's replies all earn 0 at first. So a few
supervised steps on the puzzles' answers come first. A model that needs none takes --warm-steps 0.
"""

import os
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # or else TRL reports its use

import torch
import typer
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from blokus_agents import puzzle_reward, puzzles

REPLY_TOKENS = 16
WARM_BATCH, GROUP = 2, 4


def report(stage: str, model: Any, tokenizer: Any, held_out: Dataset) -> None:
    """Print how the model's likeliest replies do on puzzles that it never trains on."""
    generate = pipeline("text-generation", model.eval(), tokenizer=tokenizer, batch_size=8)
    chats = generate(list(held_out["prompt"]), max_new_tokens=REPLY_TOKENS, do_sample=False)
    rewards = puzzle_reward([chat[0]["generated_text"] for chat in chats], **held_out.to_dict())
    legal = sum(reward > 0 for reward in rewards)
    print(f"{stage}: {legal} of {len(rewards)} legal, {rewards.count(1)} with the named piece")


def main(
    name: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    variant: str = "custom:size=6:pieces=3",
    warm_steps: int = 70,
    steps: int = 12,
    tests: int = 50,
    out: str = "runs/grpo",
) -> None:
    set_seed(0)
    rows = Dataset.from_list(puzzles("fit", tests + WARM_BATCH * warm_steps + steps, variant))
    held_out = rows.select(range(tests))
    warm = rows.select(range(tests + steps, len(rows)))
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    shared = {
        "output_dir": out,
        "activation_checkpointing": False,
        "use_cpu": not torch.cuda.is_available(),
        "save_strategy": "no",
        "report_to": "none",
    }
    report("before", model, tokenizer, held_out)

    if warm_steps:
        answered = warm.map(
            lambda row: {"completion": [{"role": "assistant", "content": f"Move: {row['answer']}"}]}
        )
        settings = SFTConfig(
            max_steps=warm_steps,
            learning_rate=3e-4,
            per_device_train_batch_size=WARM_BATCH,
            **shared,
        )
        SFTTrainer(model, settings, train_dataset=answered, processing_class=tokenizer).train()
        report("after the warm start", model, tokenizer, held_out)

    settings = GRPOConfig(
        max_steps=steps,
        learning_rate=1e-5,
        num_generations=GROUP,
        per_device_train_batch_size=GROUP,
        max_completion_length=REPLY_TOKENS,
        **shared,
    )
    unsolved = rows.select(range(tests, tests + steps))
    trainer = GRPOTrainer(model, puzzle_reward, settings, unsolved, processing_class=tokenizer)
    trainer.train()
    report("after GRPO", model, tokenizer, held_out)
    trainer.save_model()


if __name__ == "__main__":
    typer.run(main)
