"""Who may use the server."""

import hmac
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from senden._support.errors import InputError
from senden.server.limits import Refusal

SESSION_SECONDS = 14 * 86_400
_SHORTEST_TOKEN = 16
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]+))(?::\d{1,5})?")
_SESSION = r"([0-9]+)-[0-9a-f]+"
"""When it expires, and a random part."""
_PROXIED = frozenset({b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"})
_MAKE_ONE = "python -c 'import secrets; print(secrets.token_urlsafe())'"

Headers = Mapping[bytes, bytes]


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other computers could reach {host or 'that address'}, so it needs a token. "
            f"Set SENDEN_TOKEN to a long secret, such as the output of: {_MAKE_ONE}"
        )
    if token is not None and not re.fullmatch(f"[!-~]{{{_SHORTEST_TOKEN},}}", token):
        raise InputError(
            f"The token must be at least {_SHORTEST_TOKEN} ASCII characters, without spaces. "
            f"Make one with: {_MAKE_ONE}"
        )


def refuse_other_sites(method: str, headers: Headers, is_page: bool) -> None:
    """Browsers say where a request comes from. Another site may only link to a page."""
    site = headers.get(b"sec-fetch-site")
    if site is not None:
        followed = is_page and method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        foreign = site not in (b"same-origin", b"none") and not followed
    elif (origin := headers.get(b"origin")) is not None:
        foreign = origin.lower().partition(b"://")[2] != headers.get(b"host", b"?").lower()
    else:
        foreign = False
    if foreign:
        raise Refusal(403, "Requests from another site's pages are refused.")


def _has_expired(session: str) -> bool:
    named = re.fullmatch(_SESSION, session)
    return named is not None and int(named[1]) <= time.time()


@dataclass(frozen=True)
class Access:
    signed_out: Path
    """A folder with an empty file for each ended session. It serves all workers and restarts."""
    token: str | None = field(default=None, repr=False)

    def refuse_other_computers(self, headers: Headers) -> None:
        """Listening on loopback does not keep them out, so without a token their signs are refused.

        A site can point its own name at 127.0.0.1 (DNS rebinding) and so become our origin, and a
        proxy or tunnel on this computer passes on anyone's request.
        """
        if self.token is not None:
            return
        named = _HOST.fullmatch(headers.get(b"host", b"").decode("latin-1").lower())
        if not (named and is_loopback(named[1] or named[2]) and _PROXIED.isdisjoint(headers)):
            raise Refusal(
                403,
                "Without a token, this server answers only as localhost or 127.0.0.1, and not "
                "through a proxy. Start it with SENDEN_TOKEN set.",
            )

    def admits(self, headers: Headers) -> bool:
        if self.token is None:
            return True
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer":
            return self.is_token(given)
        return bool(self._sessions(headers))

    def sign_out(self, headers: Headers) -> None:
        """No copy of the request's cookie is admitted again."""
        for name in self._sessions(headers):
            self.signed_out.mkdir(parents=True, exist_ok=True)
            (self.signed_out / name).touch()
        for file in self.signed_out.glob("*-*"):
            if _has_expired(file.name):
                file.unlink(missing_ok=True)

    def _sessions(self, headers: Headers) -> list[str]:
        """The names of the request's live sessions."""
        cookies = headers.get(b"cookie", b"").decode("latin-1")
        return [
            name
            for signed, name, _ in re.findall(rf"{self.cookie}=(({_SESSION})\.[0-9a-f]+)", cookies)
            if hmac.compare_digest(signed, self._signed(name))
            and not (_has_expired(name) or (self.signed_out / name).exists())
        ]

    def is_token(self, given: bytes) -> bool:
        return self.token is not None and hmac.compare_digest(given.strip(), self.token.encode())

    @property
    def cookie(self) -> str:
        """Browsers share cookies between ports, so servers with other tokens use other names."""
        return f"senden-{self._signed('cookie')[-6:]}"

    def session(self) -> str:
        """A browser holds this in place of the token. A new token ends every session."""
        return self._signed(f"{int(time.time()) + SESSION_SECONDS}-{secrets.token_hex(8)}")

    def _signed(self, text: str) -> str:
        assert self.token is not None
        return f"{text}.{hmac.digest(self.token.encode(), text.encode(), 'sha256').hex()}"
