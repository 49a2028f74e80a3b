"""Calls to language models: one client, one cache of replies, one kind of spending cap."""

from finsweep.llm.client import Client
from finsweep.llm.records import Reply, Request

__all__ = ["Client", "Reply", "Request"]
