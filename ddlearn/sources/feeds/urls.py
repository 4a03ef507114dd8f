"""What a URL may reach, and how it is named without its secrets."""

import re
from urllib.parse import urlsplit

from ddlearn.errors import InputError

# None includes "file", so neither a playlist nor a redirection can open anything on this machine.
_WEB = {"protocol_whitelist": "http,https,tcp,tls,crypto,httpproxy"}
_RTSP = {"protocol_whitelist": "tcp,tls,rtp,udp", "rtsp_flags": "prefer_tcp"}
_OPTIONS = {"http": _WEB, "https": _WEB, "rtsp": _RTSP, "rtsps": _RTSP}

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
# Some cameras take the password in the path, as in /user=admin&password=1234&channel=1.
_SECRET = re.compile(r"(pass|pwd|secret|token|key|auth)[a-z]*=", re.IGNORECASE)


def is_url(source: object) -> bool:
    """Tell whether this is text that begins with a scheme."""
    return isinstance(source, str) and bool(_SCHEME.match(source.strip()))


def redacted(url: str) -> str:
    """Leave out the user, the password and the query, even of a malformed URL.

    >>> redacted("rtsp://admin:1234@camera:554/main?token=5678")
    'rtsp://camera:554/main'
    """
    scheme = _SCHEME.match(url := url.strip())
    prefix = scheme[0] if scheme else ""
    start = max(url.rfind("@") + 1, len(prefix))
    # A secret that begins before the last "@" may run on past it.
    ends = [match.start() for match in _SECRET.finditer(url)]
    ends += [match.start() for match in re.finditer(r"\?[^@]*=|[?#][^@]*$", url)]
    return prefix + url[start : min(ends, default=len(url))]


def checked(url: str) -> tuple[str, dict[str, str]]:
    """Return the URL as FFmpeg wants it, and the options to open it with."""
    scheme, _, rest = url.strip().partition("://")
    url = f"{scheme.lower()}://{rest}"
    if scheme.lower() not in _OPTIONS:
        raise InputError(
            f"only URLs of {', '.join(_OPTIONS)} can be watched, or the path of a file"
        )
    try:
        parts = urlsplit(url)
        is_sound = bool(parts.hostname) and parts.port != 0
    except ValueError:  # its text may quote the password
        is_sound = False
    if not is_sound:
        raise InputError(
            "is not a sound URL. In a password, write / as %2F, ? as %3F, # as %23 and [ as %5B"
        )
    return url, _OPTIONS[scheme.lower()]
