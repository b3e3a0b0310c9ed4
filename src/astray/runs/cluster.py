"""A job's chunks on Ray. Each worker loads the model and measures; only the driver writes."""

import heapq
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import ray
from ray.exceptions import RayError, RayTaskError

from astray.base import AstrayError, InputError, RunError, first_line
from astray.runs.crew import Advance, Chunk, Measured, Solo
from astray.runs.job import Job
from astray.runs.ray_session import session

DEATHS = 3  # in a row, for each worker, with no chunk finished in between
AHEAD = 4  # chunks for each worker that may wait in memory for an earlier one
PATIENCE = 120.0  # seconds that a worker may wait for a free GPU or free cores


class Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        os.environ.update(environment)

    def started(self) -> None:
        """Answers as soon as the cluster has found a place for it."""

    def load(self, equip: Callable[[], Job]) -> tuple[Job, int]:
        job = equip()
        self._solo = cast(Solo, job.crew)
        constants = job.constants()
        return replace(job, crew=cast(Solo, None), constants=lambda: constants), self._solo.chunk_size

    def check(self, items: Chunk) -> None:
        self._solo.check(items)

    def chunk(self, items: Chunk) -> Measured:
        return self._solo.chunk(items, lambda amount: None)


def spread(equip: Callable[[], Job], address: str, workers: int | None) -> Job:
    """The job that `equip` makes, with the cluster's workers as its crew. This process loads no model."""
    with ExitStack() as stack:
        cluster = Cluster(equip, workers, stack)
        cluster.start(stack.enter_context(session(address)))
        cluster.exit = stack.pop_all()
        return replace(cluster.job, crew=cluster)


class Cluster:
    job: Job
    chunk_size: int

    def __init__(self, equip: Callable[[], Job], workers: int | None, exit: ExitStack) -> None:
        self._equip, self._wanted, self.exit = equip, workers, exit
        self._workers: list[Any] = []
        self._idle: list[Any] = []
        self._calls: dict[Any, tuple[Any, str | int]] = {}
        """Each open call's worker, and what it is for: "started", "load" or a task's number."""
        self._deaths = 0

    def start(self, environment: dict[str, str]) -> None:
        self._size, self._share = shares([node["Resources"] for node in ray.nodes() if node["Alive"]], self._wanted)
        self._environment = environment
        self.exit.callback(lambda: [ray.kill(worker) for worker in self._workers])
        for _ in range(self._size):
            self._hire()
        while not self._idle:
            self._wait([], {})

    def check(self, items: Chunk) -> None:
        size = -(-len(items) // self._size)
        for _ in self._map("check", [items[start : start + size] for start in range(0, len(items), size)]):
            pass

    def measure(self, chunks: Sequence[Chunk], advance: Advance, journal: Path) -> Iterator[Measured]:
        for chunk, measured in zip(chunks, self._map("chunk", chunks), strict=True):
            advance(len(chunk))
            yield measured

    def close(self) -> None:
        self.exit.close()

    def _map(self, method: str, tasks: Sequence[Chunk]) -> Iterator[Any]:
        """Each task's result, in order. A task whose worker dies goes to another."""
        todo, done = [*range(len(tasks))], dict[int, Any]()
        for number in range(len(tasks)):
            while True:
                while self._idle and todo and todo[0] < number + AHEAD * self._size:
                    worker, task = self._idle.pop(), heapq.heappop(todo)
                    self._calls[getattr(worker, method).remote(tasks[task])] = worker, task
                if number in done:
                    break
                self._wait(todo, done)
            yield done.pop(number)

    def _wait(self, todo: list[int], done: dict[int, Any]) -> None:
        unplaced = all(purpose == "started" for _, purpose in self._calls.values())
        ready, _ = ray.wait([*self._calls], timeout=PATIENCE if unplaced else None)
        if not ready:
            raise RunError(f"The Ray cluster has had no room for a worker for {PATIENCE:.0f} seconds")
        worker, purpose = self._calls.pop(ready[0])
        try:
            result = ray.get(ready[0])
        except RayTaskError as error:
            failure = RunError(f"A Ray worker failed: {first_line(error.cause)}")
            raise error.cause if isinstance(error.cause, AstrayError) else failure from None
        except RayError as error:
            self._replace(worker, error)
            if isinstance(purpose, int):
                heapq.heappush(todo, purpose)
            return
        if purpose == "started":
            self._calls[worker.load.remote(self._equip)] = worker, "load"
            return
        if isinstance(purpose, int):
            done[purpose], self._deaths = result, 0
        else:
            self._admit(*result)
        self._idle.append(worker)

    def _admit(self, job: Job, chunk_size: int) -> None:
        if not hasattr(self, "job"):
            self.job, self.chunk_size = job, chunk_size
        if (job.protocol, job.audit.methods) != (self.job.protocol, self.job.audit.methods):
            raise RunError("The Ray workers have different versions of the model or of astray")

    def _hire(self) -> None:
        worker = ray.remote(Worker).options(**self._share).remote(self._environment)
        self._workers.append(worker)
        self._calls[worker.started.remote()] = worker, "started"  # type: ignore[attr-defined]

    def _replace(self, worker: Any, error: Exception) -> None:
        ray.kill(worker)
        self._deaths += 1
        if self._deaths >= DEATHS * self._size:
            raise RunError(
                f"Ray workers keep dying. Each node needs astray, and memory for the model ({first_line(error)})"
            )
        self._hire()


def shares(nodes: Sequence[dict[str, float]], wanted: int | None) -> tuple[int, dict[str, int]]:
    """How many workers, and what each reserves: by default one for each GPU, or else one for each node."""
    kind = "GPU" if any(node.get("GPU", 0) >= 1 for node in nodes) else "CPU"
    sizes = [int(node[kind]) for node in nodes if node.get(kind, 0) >= 1]
    count = wanted or (sum(sizes) if kind == "GPU" else len(sizes))
    if not 1 <= count <= sum(sizes):
        raise InputError(f"The Ray cluster has {sum(sizes)} {kind}s, too few for {max(count, 1)} workers.")
    each = max(share for share in range(1, max(sizes) + 1) if sum(size // share for size in sizes) >= count)
    return count, {"num_gpus": each, "num_cpus": 0} if kind == "GPU" else {"num_cpus": each}
