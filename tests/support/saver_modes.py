"""The ways in which an application can open a CompactSaver."""

from contextlib import AsyncExitStack, asynccontextmanager

import psycopg
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from agentfootprint.checkpointer import CompactSaver

# What LangGraph's manual tells an application to set for the stock savers.
AS_FOR_STOCK = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}


@asynccontextmanager
async def opened(place, connection="address", **options):
    """A saver on its own connections, or on a pool or a connection of the application's."""
    async with AsyncExitStack() as stack:
        match connection:
            case "address":
                given = place
            case "pool":
                given = stack.enter_context(ConnectionPool(place, kwargs=AS_FOR_STOCK, open=False))
            case "async pool":
                pool = AsyncConnectionPool(place, kwargs=AS_FOR_STOCK, open=False)
                given = await stack.enter_async_context(pool)
            case "connection":
                given = stack.enter_context(psycopg.connect(place))
            case "async connection":
                given = await stack.enter_async_context(
                    await psycopg.AsyncConnection.connect(place)
                )
        yield await stack.enter_async_context(CompactSaver(given, **options))
