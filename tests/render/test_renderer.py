import os
import pickle
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import blokus_env
from blokus_env import Game
from blokus_env.render import Renderer, to_rgb, to_text


def test_the_environment_returns_text_and_arrays(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    for mode, draw in (("ansi", to_text), ("rgb_array", to_rgb)):
        env = blokus_env.env("duo", render_mode=mode)
        env.reset()
        env.step(env.game.legal_actions()[0])
        assert np.array_equal(env.render(), draw(env.game))
    assert env.render().dtype == np.uint8
    monkeypatch.setenv("NO_COLOR", "1")
    assert Renderer("ansi").render(env.game) == str(env.game)


def test_an_unknown_mode_lists_the_known_ones():
    with pytest.raises(ValueError, match="'ansi', 'rgb_array', 'human'"):
        Renderer("video")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("has_tk", [True, False])
def test_without_a_display_a_person_watches_in_the_terminal(monkeypatch, capsys, has_tk):
    for name in ("DISPLAY", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    if not has_tk:
        monkeypatch.setitem(sys.modules, "tkinter", None)
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("a log file needs no pauses"))
    game, renderer = Game("duo"), Renderer("human")
    assert renderer.render(game) is None
    renderer.render(game)
    pickle.loads(pickle.dumps(renderer)).render(game)
    renderer.close()
    assert capsys.readouterr().out == f"{game}\n\n" * 3


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Xvfb"), reason="Xvfb is not installed")
def test_on_a_desktop_a_window_shows_the_game(run_python):
    pytest.importorskip("tkinter")
    read, write = os.pipe()
    command = ["Xvfb", "-displayfd", str(write), "-nolisten", "tcp", "-screen", "0", "1280x800x24"]
    with subprocess.Popen(command, pass_fds=[write]) as server, os.fdopen(read) as announcement:
        os.close(write)
        try:
            result = run_python(
                """
                import os, time, tkinter
                import numpy as np
                from PIL import ImageGrab
                from blokus_env import Game
                from blokus_env.render import Renderer, to_rgb

                game, renderer = Game("duo"), Renderer("human", fps=2)
                start = time.monotonic()
                renderer.render(game)
                game.play(game.legal_actions()[0])
                renderer.render(game)
                assert time.monotonic() - start >= 0.5
                window = tkinter._default_root
                x, y = window.winfo_rootx(), window.winfo_rooty()
                seen = ImageGrab.grab((x, y, x + 960, y + 640), xdisplay=os.environ["DISPLAY"])
                assert np.array_equal(seen, to_rgb(game))

                window.tk.call(window.protocol("WM_DELETE_WINDOW"))
                renderer.render(game)
                assert tkinter._default_root is None
                renderer.close()
                """,
                DISPLAY=f":{announcement.readline().strip()}",
            )
        finally:
            server.terminate()
    assert result.stdout == ""


@pytest.mark.slow
def test_in_a_notebook_each_cell_has_one_picture_that_is_redrawn():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    pytest.importorskip("ipykernel")
    sources = [
        "import blokus_env\n"
        "env = blokus_env.env('duo', render_mode='human')\n"
        "env.reset()\n"
        "env.step(env.game.parse('e10'))",
        "env.step(env.game.parse('j5'))",
        "env.game",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbclient.NotebookClient(notebook, timeout=900, startup_timeout=300).execute()
    for cell, move in zip(notebook.cells, ("purple e10", "orange j5", "orange j5"), strict=True):
        (picture,) = [output.data["image/svg+xml"] for output in cell.outputs if "data" in output]
        assert move in picture
