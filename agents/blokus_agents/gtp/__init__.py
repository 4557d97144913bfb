"""The Go Text Protocol as Pentobi speaks it: outside engines as agents, and agents as engines."""

from blokus_agents.gtp.client import GtpAgent, gtp_agent, pentobi_agent
from blokus_agents.gtp.process import EngineError

__all__ = ["EngineError", "GtpAgent", "gtp_agent", "pentobi_agent"]
