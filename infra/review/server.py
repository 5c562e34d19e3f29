"""Serves the page on loopback. It shows unprotected faces, so it answers only to its own page at its own address."""

import secrets
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from threading import Thread
from typing import Any, Literal

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel, FiniteFloat

from agefm.infra.review import pictures
from agefm.infra.review.session import Session
from agefm.schemas.errors import describe
from agefm_core.errors import UsageError

HOST = "127.0.0.1"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # originals must not stay in the browser's files
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Decided(BaseModel):
    path: str
    source_sha256: str | None  # of the photo that was on the screen
    action: str
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    note: str | None = None


class Mark(BaseModel):
    queue: str
    versions: list[str]
    checked: bool


@contextmanager
def serving(session: Session, port: int = 0) -> Iterator[str]:
    """Yields the page's address. Port 0 takes a free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(f"Port {port} cannot be used ({error.strerror}): choose another with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    config = uvicorn.Config(
        _app(session, port, token), log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=5
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield f"http://{HOST}:{port}/{token}/"
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
        session.apply.stop()


def _refusal(request: Request, port: int, token: str) -> str | None:
    host, path = request.headers.get("host"), request.scope["path"]
    if host not in (f"{HOST}:{port}", f"localhost:{port}"):  # as when a website points its own name at loopback
        return "This page is served only at the address that `agefm review` printed."
    if not secrets.compare_digest(path.split("/")[1].encode(errors="replace"), token.encode()):
        return "Open the whole address that `agefm review` printed. It is new each time the command starts."
    is_own = request.headers.get("sec-fetch-site", "same-origin") == "same-origin" or "/api/" not in path
    if request.headers.get("origin", f"http://{host}") != f"http://{host}" or not is_own:
        return "Other websites may not use this page."
    return None


def _app(session: Session, port: int, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    api = f"/{token}/api"
    page = {file.name: file.read_bytes() for file in files(__package__).joinpath("page").iterdir() if file.is_file()}

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = _refusal(request, port, token)
        response = PlainTextResponse(refusal, 403) if refusal else await answer(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(UsageError)
    @app.exception_handler(OSError)
    @app.exception_handler(RequestValidationError)
    def explain(_: Request, error: Exception) -> Response:
        if isinstance(error, RequestValidationError):
            problem = error.errors()[0]
            return JSONResponse({"error": f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}."}, 422)
        text = describe(error) if isinstance(error, OSError) else str(error)
        return JSONResponse(
            {"error": text.encode(errors="replace").decode()}, 503 if isinstance(error, OSError) else 400
        )

    @app.get(f"{api}/state")
    def state() -> dict[str, Any]:
        return session.state()

    @app.post(f"{api}/refresh")
    def refresh() -> dict[str, Any]:
        return session.state(afresh=True)

    @app.get(f"{api}/queue")
    def queue(
        name: str, text: str = "", at: int | None = None, path: str = "", after: int | None = None
    ) -> dict[str, Any]:
        return session.page(name, text, at, path, after)

    @app.get(f"{api}/photo")
    def photo(path: str) -> dict[str, Any]:
        return session.photo(path)

    @app.get(f"{api}/picture")
    def picture(path: str, side: Literal["original", "copy"], version: str) -> Response:
        data, media_type = getattr(pictures, side)(session.dest, session.row(path, version))
        return Response(data, media_type=media_type)

    @app.post(f"{api}/decide")
    def decide(asked: Decided) -> dict[str, Any]:
        return session.decide(**asked.model_dump())

    @app.post(f"{api}/check")
    def check(mark: Mark) -> None:
        session.checked(mark.queue).set(mark.versions, mark.checked)

    @app.post(f"{api}/apply")
    def apply() -> dict[str, Any]:
        session.apply.start()
        return session.state()

    @app.get(f"/{token}/")
    @app.get(f"/{token}/{{name}}")
    def file(name: str = "index.html") -> Response:
        if name not in page:
            return PlainTextResponse("There is no such file.", 404)
        return Response(page[name], media_type=_TYPES.get(name.rpartition(".")[2]))

    return app
