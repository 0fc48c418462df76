"""What a stored study says of its proxies. It never names their code."""

from collections.abc import Sequence
from typing import Any

from ..data.hashing import digest
from ..models.user_code import code_digest
from ..proxies import Proxy


def describe_proxies(proxies: Sequence[Proxy]) -> dict[str, Any]:
    """The code of someone's own proxy is part of its settings, and so of every cache key."""

    def settings(each: Proxy) -> dict[str, Any]:
        if each.is_built_in:
            return each.settings
        return {"code": digest(code_digest(each), code_digest(getattr(each, "function", type(each))))}

    return {
        "proxy_settings": {each.name: settings(each) for each in proxies},
        "baselines": [each.name for each in proxies if each.is_baseline],
    }
