"""Join a Ray cluster, or start one that talks to this machine alone."""

import logging
import os
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from astray.base import InputError, first_line

QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def session(address: str) -> Iterator[dict[str, str]]:
    """Gives what workers must add to their environment. A connection that the caller has made is left open."""
    import ray

    if ray.is_initialized():
        yield {}
        return
    try:
        if address == "local":
            with private() as undone:
                ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **QUIET)
                yield undone
        else:
            _join(address)
            yield {}
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, **QUIET)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {first_line(error)}") from error


@contextmanager
def private() -> Iterator[dict[str, str]]:
    """An environment in which Ray's processes keep to loopback and report nothing.

    Even with reporting off, Ray asks the clouds' metadata services where it runs, unless the home folder holds a
    cluster file. So it gets a home of its own, and workers are given the real one back.
    """
    with TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        names = "USERPROFILE" if os.name == "nt" else "HOME"
        undone = {names: str(Path.home())}
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        with patch.dict(os.environ, settings | {names: home, "PYTHONUSERBASE": site.getuserbase()}):
            yield undone
