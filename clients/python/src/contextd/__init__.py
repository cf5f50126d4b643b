"""A thin client for contextd. It converts and calls; every decision is the server's."""

from contextd.client import AsyncClient, Client
from contextd.context import Context
from contextd.errors import ContextdError
from contextd.private import LocalServer, local
from contextd.session import AsyncSession, Format, Session
from contextd.soft_limit import SoftLimit

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Client",
    "Context",
    "ContextdError",
    "Format",
    "LocalServer",
    "Session",
    "SoftLimit",
    "local",
]
