"""The loopback interface through which the harness drives a Python peer, as serve.ts does for TypeScript."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from aiohttp import web

Job = dict[str, Any]

PORT, RIG_URL, STORE = sys.argv[1:4]


async def serve(actions: Mapping[str, Callable[[Job], Awaitable[object]]]) -> None:
    async def handle(request: web.Request) -> web.Response:
        try:
            return web.json_response({"result": await actions[request.match_info["action"]](await request.json())})
        except Exception as error:  # noqa: BLE001 - the harness reports it
            return web.json_response({"error": repr(error)})

    app = web.Application()
    app.router.add_post("/{action}", handle)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(PORT)).start()
    await asyncio.Event().wait()
