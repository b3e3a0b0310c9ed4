"""Join a Ray cluster, or start one that talks to this machine alone."""

import logging
import os
import site
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray

from astray.base import InputError, first_line

HOME = "USERPROFILE" if os.name == "nt" else "HOME"
CONNECT_SECONDS = 10
QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def session(address: str) -> Iterator[dict[str, str]]:
    """Gives what workers must add to their environment. A connection that the caller has made is left open."""
    with ExitStack() as stack:
        if ray.is_initialized():
            yield {}
            return
        home = Path(stack.enter_context(TemporaryDirectory()))
        stack.callback(ray.shutdown)
        if address == "local":
            with private(home):
                ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **QUIET)
            yield {HOME: str(Path.home())}
        else:
            _join(address)
            yield {}


def _join(address: str) -> None:
    try:
        if address != "auto":  # Ray would try an address that nobody answers for many minutes
            place = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((place.hostname, place.port or 0), CONNECT_SECONDS).close()
        with _loopback_kept():
            ray.init(address, **QUIET)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {first_line(error)}") from error


def _loopback_kept() -> AbstractContextManager[Any]:
    """Ray swaps 127.0.0.1 for the network's address. The variable that stops it is read only when Ray is imported."""
    kept: AbstractContextManager[Any] = patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", new=False)
    return kept


@contextmanager
def private(home: Path) -> Iterator[None]:
    """The environment to start a cluster in, so that Ray's processes keep to loopback and report nothing.

    Even with reporting off, Ray asks the clouds' metadata services where it runs, unless the home folder holds a
    cluster file. So it gets a home of its own, and workers are given the real one back.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        patch.dict(os.environ, settings | {HOME: str(home), "PYTHONUSERBASE": site.getuserbase()}),
        _loopback_kept(),
    ):
        if not ip_address(ray.util.get_node_ip_address()).is_loopback:
            raise InputError("This Ray would listen beyond loopback. Start a cluster yourself, and use --ray ADDRESS.")
        yield
