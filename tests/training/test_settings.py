"""Every setting that a user gives takes effect or is refused."""

from pathlib import Path

import pytest
import torch

from blokus_agents import train
from blokus_agents.network import load_network
from blokus_agents.network.weights.storage import weight_hash
from blokus_agents.training import PPO, AlphaZero, Imitation, Lookahead, load_config
from blokus_agents.training.loop.folder import RunFolder

FOUR = {"variant": {"size": 7, "pieces": 3, "colors": 4}}
PAST = {"opponents": {"past": 1}, "pool_every": 1}
SOAP, OWN = {"soap_lr": 0.01}, {"network": "py:hooks:Trunk"}
JUNIOR = {"variant": "junior", "games": 1, "steps": 1}
SHIPPED = {"init": "pretrained@2", "games": 1, "steps": 1}
LOOK, ZERO = {"algorithm": "lookahead"}, {"algorithm": "alphazero", "simulations": 8}
RECORDS = {"algorithm": "imitation", "records": "records", "round_size": 60}
EFFECTS = [
    # The key, its new value, and any settings beside which it is tried.
    ("network", "light"),
    ("width", 32),
    ("depth", 1),
    ("hands", False),
    ("mobility", True),
    ("prospects", True),
    ("move_features", 3),
    ("move_layer", False),
    ("territory_value", False),
    ("model", "py:hooks:Whole"),
    ("network_args", {"size": 3}, OWN),
    ("version", 1),
    ("algorithm", "lookahead"),
    ("variant", {"size": 6, "pieces": 3}),
    ("players", 2, FOUR),
    ("teams", True, FOUR),
    ("fourth_color", "neutral", FOUR | {"players": 3}),
    ("start", "fixed"),
    ("board", "corner", {"variant": "3d"}),
    ("bonus", (15, 20), {"variant": {"size": 7, "pieces": 2}}),
    ("observation", "default"),
    ("mix", [{"start": "fixed"}]),
    ("any_board", True, {"opponents": {"pretrained@1": 1}}),
    ("minutes", 1e-9),
    ("steps", 1),
    ("seed", 1),
    ("init", "pretrained@2", JUNIOR),
    ("init_game", {"variant": "duo"}, SHIPPED | JUNIOR),
    ("grow_init", {"depth": 14}, SHIPPED | JUNIOR),
    ("device", "nowhere"),
    ("threads", 2),
    ("kernels", False),
    ("bfloat16", True, {"kernels": False}),
    ("minibatch", 8),
    ("lr", 0.001),
    ("muon_lr", 0),
    ("soap_lr", 0.01),
    ("soap_every", 1, SOAP | {"minibatch": 4}),
    ("final_lr_share", 1),
    ("weight_decay", 0.01),
    ("decay_at", {"lr": 0.001}, {"weight_decay": 0.01}),
    ("average_rounds", 3),
    ("max_gradient_norm", 1e-9),
    ("value_weight", 0.1),
    ("ownership_weight", 0),
    ("symmetry", True),
    ("eval_games", 0),
    ("eval_opponents", ["random"]),
    ("eval_variants", [{"size": 6, "pieces": 4}]),
    ("eval_steps", 1),
    ("eval_seconds", 1e-9),
    ("checkpoint_seconds", 0),
    ("games", 3),
    ("opening_moves", 3),
    ("reward", "outcome"),
    ("opponents", {"greedy": 1}),
    ("opponent_draw", "seat", FOUR | {"opponents": {"greedy": 1, "random": 1}}),
    ("partners", {"greedy": 1}, FOUR | {"teams": True}),
    ("pool_share", 0.5),
    ("pool_size", 1, PAST),
    ("pool_every", 9, PAST),
    ("epochs", 2),
    ("gae_lambda", 0.1),
    ("ownership_lambda", 0.5),
    ("center_advantages", True),
    ("clip", 1e-4),
    ("entropy", 1),
    ("final_entropy", 1),
    ("entropy_target", 9),
    ("entropy_target", 9, LOOK),
    ("win_bonus", 10),
    ("win_bonus", 10, LOOK),
    *((key, 2, base) for key in ("candidates", "value_scale") for base in (LOOK, ZERO)),
    *(("return_lambda", 0, base) for base in (LOOK, ZERO)),
    ("flattening", 0.5, LOOK),
    ("endgame_playouts", 10, LOOK | {"variant": {"size": 9, "pieces": 4}}),
    ("endgame_from", 1, LOOK | {"endgame_playouts": 10}),
    ("simulations", 12, ZERO),
    ("replay_size", 20, ZERO),
    ("reuse", 0.5, ZERO),
    ("records", "elsewhere", RECORDS),
    ("held_out", 0.5, RECORDS),
    ("round_size", 50, RECORDS),
]
REFUSALS = [
    ("lr", 0.005, SOAP),
    ("muon_lr", 0.01, SOAP),
    ("muon_lr", 0.01, {"network": "py:hooks:Flat"}),
    ("soap_every", 5, {}),
    ("decay_at", {"lr": 0.001}, {}),
    ("depth", 3, OWN),
    ("bfloat16", True, {}),
    ("eval_opponents", ["random"], {"eval_games": 0}),
    ("eval_variants", [{"size": 6, "pieces": 4}], {"eval_games": 0}),
    ("eval_seconds", 1, {"eval_steps": 10}),
    ("pool_size", 2, {}),
    ("pool_every", 2, {"opponents": {"greedy": 1}}),
    ("ownership_lambda", 0.5, {"ownership_weight": 0}),
    ("endgame_from", 2, LOOK),
    ("endgame_from", 9, LOOK | {"endgame_playouts": 10}),
]
BASE = {"variant": {"size": 7, "pieces": 4}, "minibatch": 16, "steps": 110, "threads": 1}
_outcomes = {}


def outcome(settings, folder):
    """All that a run leaves, apart from its settings and its times."""
    if (key := repr(settings)) not in _outcomes:
        own = {} if "init" in settings else {"width": 16}
        own |= {"eval_games": 2} | ({} if "records" in settings else {"games": 4})
        try:
            run = train(BASE | own | settings, folder, quiet=True)
        except (ValueError, OSError) as error:
            return str(error)
        spare = RunFolder(run.folder).previous.read_bytes().count(b'\\"round\\": 0')
        rows = [{name: row[name] for name in row if name != "seconds"} for row in run.metrics]
        _outcomes[key] = weight_hash(load_network(run)), repr(rows), spare
    return _outcomes[key]


def test_every_key_is_tried():
    keys = {
        key for kind in (PPO, Lookahead, AlphaZero, Imitation) for key in kind.Config.model_fields
    }
    assert {case[0] for case in EFFECTS} == keys


@pytest.mark.parametrize("case", EFFECTS, ids=lambda case: case[0])
@pytest.mark.usefixtures("hooks")
def test_a_setting_changes_the_run(case, request):
    key, value, beside = (*case, {})[:3]
    if "records" in beside:
        request.getfixturevalue("records")
    before, after = outcome(beside, "before"), outcome(beside | {key: value}, "after")
    assert before != after
    assert isinstance(before, str) == (key == "any_board"), before
    assert isinstance(after, str) == (key in ("device", "records")), after


@pytest.mark.parametrize(("key", "value", "beside"), REFUSALS, ids=str)
@pytest.mark.usefixtures("hooks")
def test_a_setting_that_could_do_nothing_is_refused_before_there_is_a_folder(key, value, beside):
    for written, overrides in ({key: value}, {}), ({}, {key: value}):
        with pytest.raises(ValueError, match=f"would have no effect: {key} "):
            train(BASE | beside | written, "run", quiet=True, **overrides)
    assert not Path("run").exists()


def test_a_setting_that_is_turned_off_is_not_refused(tiny, tmp_path):
    off = {"muon_lr": 0, "eval_opponents": [], "eval_games": 0}
    assert train(tiny | SOAP | off, tmp_path, quiet=True, steps=1).steps


def test_a_shipped_configs_own_settings_give_way(tiny, tmp_path):
    run = train("duo_quick", tmp_path / "first", quiet=True, **tiny | SOAP)
    assert load_config(run.folder / "config.yaml").muon_lr == 0.03
    again = train(run.folder / "config.yaml", tmp_path / "again", quiet=True)
    torch.testing.assert_close(load_network(again).state_dict(), load_network(run).state_dict())
    edited = (run.folder / "config.yaml").read_text().replace("muon_lr: 0.03", "muon_lr: 0.02")
    (tmp_path / "edited.yaml").write_text(edited)
    with pytest.raises(ValueError, match="no effect: muon_lr"):
        train(tmp_path / "edited.yaml", tmp_path / "edited")
