import os
import shutil
import subprocess

import pytest
from PIL import Image

from blokus_env import Game, Record, load_record, save_record
from blokus_env.records import read_record

ENGINE = os.environ.get("PENTOBI_GTP") or shutil.which("pentobi-gtp")
THUMBNAILER = shutil.which("pentobi-thumbnailer") or shutil.which("/usr/games/pentobi-thumbnailer")
GAMES = ["classic", "classic-teams", "classic-2", "classic-3-neutral", "duo", "junior"]
GAMES += ["trigon-2", "trigon-3", "trigon-4"]


@pytest.fixture
def written(tmp_path, random_positions, named_rules, annotated):
    """Files of ours: played games from any start, composed positions, and one with variations."""
    records = [read_record(annotated.encode("utf-16").lower())]
    for seed, rules in enumerate(map(named_rules, GAMES)):
        game = random_positions(rules, seed)[12]
        composed = Game.from_setup(game.moves, 1, variant=rules)
        composed.play(composed.legal_actions()[0])
        names = ["Zoë ]\\"] * rules.num_players
        records += [
            Record.from_game(g, names, "a [b]\nc", random_moves=2) for g in (game, composed)
        ]
    files = {tmp_path / f"{number}.blksgf": record for number, record in enumerate(records)}
    for path, record in files.items():
        save_record(record, path)
    return files


@pytest.mark.skipif(not ENGINE, reason="Pentobi's GTP engine is not installed")
def test_the_engine_reaches_the_same_position_and_keeps_our_options(written):
    for path, record in written.items():
        game = record.game()
        color = "bw"[game.color] if game.rules.num_colors == 2 else game.color + 1
        result = subprocess.run(
            [ENGINE, "--nobook", "--quiet", "--level", "1"],
            input=f"loadsgf {path.name}\nsavesgf again.blksgf\nall_legal {color}\nquit\n",
            cwd=path.parent,
            capture_output=True,
            text=True,
            timeout=300,
            check=True,
        )
        assert "?" not in result.stdout
        legal = result.stdout.replace("=", " ").split()
        assert sorted(map(game.parse, legal)) == game.legal_actions().tolist()
        again = load_record(path.parent / "again.blksgf")
        assert (again.game().key, again.names) == (game.key, record.names)
        assert again.drawn_at_random == record.drawn_at_random


@pytest.mark.skipif(not THUMBNAILER, reason="pentobi-thumbnailer is not installed")
def test_the_thumbnailer_draws_our_files(written, tmp_path):
    def draw(path):
        command = [THUMBNAILER, path, path.with_suffix(".png")]
        environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
        return subprocess.run(command, env=environment, capture_output=True, timeout=300).returncode

    pictures = set()
    for path in written:
        assert draw(path) == 0
        with Image.open(path.with_suffix(".png")) as picture:
            pictures.add(picture.tobytes())
    assert len(pictures) > len(GAMES)
    (tmp_path / "bad.blksgf").write_text("(;GM[Chess])")
    assert draw(tmp_path / "bad.blksgf") != 0


@pytest.mark.skipif(not ENGINE, reason="Pentobi's GTP engine is not installed")
@pytest.mark.filterwarnings("ignore:passed over")
def test_a_lenient_reading_reaches_the_engines_position(tmp_path):
    path = tmp_path / "loose.blksgf"
    path.write_text("(;GM[Blokus Duo];B[a1];W[j5];W[k6,k7](;B[b2,b3];B[n1,n2,n3])(;B[z1]))")
    record = load_record(path, lenient=True)
    save_record(record, tmp_path / "mended.blksgf")
    game = record.game()
    for name in ("loose", "mended"):
        result = subprocess.run(
            [ENGINE, "--nobook", "--quiet", "--level", "1"],
            input=f"loadsgf {name}.blksgf\nall_legal b\nquit\n",
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            check=True,
        )
        legal = result.stdout.replace("=", " ").split()
        assert sorted(map(game.parse, legal)) == game.legal_actions(0).tolist()
