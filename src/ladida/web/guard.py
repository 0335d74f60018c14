"""What every request passes before a route sees it: Host, Origin, token and size. It also sets the safety headers."""

import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_BODY = 1_000_000  # bytes
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Refusal(Exception):
    """An answer other than 200, with one line for the client."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self) -> JSONResponse:
        headers = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}.get(self.status)
        return JSONResponse({"error": str(self).encode(errors="replace").decode()}, self.status, headers)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass
class Guard:
    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        async def receiving() -> Message:
            return unread.pop() if unread else await receive()

        if scope["type"] != "http":
            return
        try:
            self._admit(Headers(scope=scope), scope["path"].startswith("/api/"))
            unread = [await _body(receive)]
        except Refusal as refusal:
            await refusal.response()(scope, receive, sending)
        else:
            await self.app(scope, receiving, sending)

    def _admit(self, headers: Headers, private: bool) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # A site can point its own name at this address. It cannot know the token, so with one any name will do.
        if self.token is None and not is_loopback(_name(host)):
            raise Refusal(403, "This server answers only as localhost. To reach it by another name, set LADIDA_TOKEN.")
        foreign = private and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or origin not in (None, f"http://{host}", f"https://{host}"):
            raise Refusal(403, "Pages of other sites may not use this server.")
        given = headers.get("authorization", "").encode()
        if private and self.token is not None and not secrets.compare_digest(given, f"Bearer {self.token}".encode()):
            raise Refusal(401, "This server needs its token. Open the link that `ladida serve` printed.")


def _name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


async def _body(receive: Receive) -> Message:
    """The whole body as one message. Counting it here also bounds one that declares no length."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > LARGEST_BODY:
            raise Refusal(413, f"The request is over {LARGEST_BODY // 10**6} MB. Open a large file with --open.")
        if not message.get("more_body"):
            return {"type": "http.request", "body": bytes(body)}
    raise Refusal(400, "The request ended early.")
