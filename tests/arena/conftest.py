import pytest

from blokus_agents.commands import main


@pytest.fixture
def small():
    """A game of about eight moves."""
    return "custom:size=7:pieces=3"


@pytest.fixture
def blokus(capsys):
    """Runs a command in this process, and gives its status and what it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
