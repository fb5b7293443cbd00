"""Connecting to a Dask scheduler, which must be encrypted unless it is on this machine."""

import ipaddress
import logging
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from eartune.data_io.errors import InputError

ENCRYPTED = {"tls", "wss", "gateway", "inproc"}


def require_tls(address: str) -> None:
    """Refuse a scheduler on another machine unless the connection is encrypted."""
    protocol, _, _ = address.partition("://")
    if protocol not in ENCRYPTED and not _is_loopback(address):
        raise InputError(
            f"{address} is not encrypted, and an open Dask port runs anyone's code: "
            "use tls://, as docs/clusters.md shows"
        )


def connect(address: str) -> Any:
    """A Dask client. An address without a protocol means TLS, unless it is on this machine."""
    import distributed

    if "://" not in address:
        protocol = "tcp" if _is_loopback(f"//{address}") else "tls"
        address = f"{protocol}://{address}"
    require_tls(address)
    security = None
    if address.startswith(("tls:", "wss:")):
        security = distributed.Security(require_encryption=True)
        if not (security.tls_ca_file and security.tls_client_cert):
            raise InputError(
                f"{address} needs certificates: set distributed.comm.tls.ca-file and .client.cert "
                "in Dask's configuration, as docs/clusters.md shows"
            )
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return distributed.Client(address, security=security, set_as_default=False)
    except (OSError, ValueError) as error:
        reason = error.__cause__ or error
        raise InputError(f"the scheduler at {address} cannot be reached: {reason}") from None


def _is_loopback(address: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(address).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False
