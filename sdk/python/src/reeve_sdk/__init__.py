"""A typed client for Reeve, the runtime and orchestrator for coding agents."""

from .client import Reeve
from .errors import ReeveError, UnreachableError
from .generated import types
from .run import Run
from .tools import Tool, declare

__all__ = ["Reeve", "ReeveError", "Run", "Tool", "UnreachableError", "declare", "types"]
