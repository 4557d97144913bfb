import re

import pytest

from blokus_agents.cores import usable_cores
from blokus_agents.shipped import shipped_configs
from blokus_agents.training import load_config
from blokus_agents.training.loop.config_files import config_text, parse_assignments

TEXT = "# café\nvariant: duo\nlr: 3e-4\nsteps: 1e5\nseed: 010\nbonus: [20, 15]\n"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace(": ", ":\t").encode(),
        TEXT.replace(": ", ":\N{NO-BREAK SPACE}").encode(),
    ],
)
def test_a_config_reads_as_meant_however_it_was_saved(tmp_path, data):
    (tmp_path / "c.yaml").write_bytes(data)
    config = load_config(tmp_path / "c.yaml")
    assert config.seed == 10
    assert (config.variant, config.lr, config.steps, config.bonus) == ("duo", 3e-4, 10**5, (20, 15))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("entrpy: 0.1", "unknown config key 'entrpy' (did you mean 'entropy'?)"),
        ("lr: fast", "config key 'lr' is 'fast': Input should be a valid number"),
        ("lr: -1", "config key 'lr' is -1"),
        ("lr: .nan", "config key 'lr' is '.nan'"),
        ("minutes: 1:30", "config key 'minutes' is '1:30'"),
        ("mix: [{observation: default}]", "unknown option in mix"),
        ("games: yes", "config key 'games' is True"),
        ("games: 2.5", "config key 'games' is 2.5"),
        ("network: wide", "config key 'network' is 'wide'"),
        ("lr: 1\nseed: 2\nlr: 2", "line 3: lr is set twice"),
        ("lr: [1\nseed: 2", "line 2"),
        ("- lr", "must hold settings"),
        ("", "must hold settings"),
        ("variant: duo\nplayers: 4", "players=4 is not allowed in duo"),
        ("variant: {size: 99}", "size must be an integer from 3 to 32"),
        ("mix: [{variant: duo}]", "has another board"),
        ("algorithm: dqn", "algorithm='dqn' is not allowed"),
        ("version: 3", "the config has format version 3"),
        ("steps: 100.000", "write either 100 or 100000"),
        (f"seed: {10**30}", "config key 'seed'"),
        (f"steps: {10**400}", "config key 'steps'"),
        ("games: 1e12", "config key 'games'"),
        ("threads: 1e12", "config key 'threads'"),
        ("lr: 1e300", "config key 'lr'"),
        ("mix: " + "[" * 5000, "nested 20 deep at most"),
        ("mix: &a [*a]", "10,000 values at most"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "10,000 values at most",
        ),
        ("#" * 500_001, "500,000 bytes at most"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_in_a_config_is_named(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(ValueError, match=re.escape(message)) as raised:
        load_config(tmp_path / "c.yaml")
    assert len(str(raised.value)) < 1000


def test_values_can_be_written_as_the_manual_writes_them(tmp_path):
    text = "threads: all\nbonus: (15, 20)\nsteps: 20,000\nminutes: 1.500\ngames: 8.0\n"
    (tmp_path / "c.yaml").write_text(text)
    config = load_config(tmp_path / "c.yaml")
    assert (config.threads, config.bonus) == (usable_cores(), (15, 20))
    assert (config.steps, config.minutes, config.games) == (20_000, 1.5, 8)


@pytest.mark.parametrize(
    ("version", "network", "keeps"),
    [("", "deep", True), ("version: 1", "light", True), ("version: 2", "deep", False)],
)
def test_an_earlier_file_keeps_its_decay_at_its_own_rates(tmp_path, version, network, keeps):
    (tmp_path / "c.yaml").write_text(f"{version}\nlr: 0.002\nweight_decay: 0.001\n")
    config = load_config(tmp_path / "c.yaml", lr=1e-7)
    assert config.decay_at == ({"lr": 0.002, "muon_lr": 0.03} if keeps else {})
    assert config.network == network


def test_a_missing_config_lists_the_shipped_ones():
    with pytest.raises(ValueError, match=r"neither a file nor a shipped config .*duo_ppo"):
        load_config("duo_pop")


@pytest.mark.parametrize("name", shipped_configs())
def test_a_resolved_config_reads_back_the_same(name, tmp_path):
    config = load_config(name)
    (tmp_path / "c.yaml").write_text(config_text(config))
    assert load_config(tmp_path / "c.yaml") == config


def test_a_limit_on_the_command_line_replaces_both_of_the_configs():
    config = load_config("duo_ppo", **parse_assignments(["steps=2e3", "variant={size: 7}"]))
    assert (config.steps, config.minutes, config.variant) == (2000, None, {"size": 7})
