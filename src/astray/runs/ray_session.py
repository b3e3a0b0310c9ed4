"""Join a Ray cluster, or start one that talks to this machine alone."""

import logging
import os
import site
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import ray

from astray.base import InputError, first_line

HOME = "USERPROFILE" if os.name == "nt" else "HOME"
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
        ray.init(address, **QUIET)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {first_line(error)}") from error


def private(home: Path) -> AbstractContextManager[Any]:
    """The environment to start a cluster in, so that Ray's processes keep to loopback and report nothing.

    Even with reporting off, Ray asks the clouds' metadata services where it runs, unless the home folder holds a
    cluster file. So it gets a home of its own, and workers are given the real one back.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    environment: AbstractContextManager[Any] = patch.dict(
        os.environ, settings | {HOME: str(home), "PYTHONUSERBASE": site.getuserbase()}
    )
    return environment
