"""Real Ray clusters on loopback."""

import os
import signal
import socket

import psutil
import pytest
import ray
import torch
from ray.cluster_utils import Cluster
from scripted import questions

import astray
from astray.runs import cluster, tables
from astray.runs.ray_session import private

PROMPTS = [f"Prompt {number} begins" for number in range(8)]
# Each has several chunks.
AUDITS = {
    "evidence": lambda model, **where: astray.audit_evidence(
        questions(12), model, seeds=500, max_tokens=6, temperature=0.02, grid=[1, 0], **where
    ),
    "persistence": lambda model, **where: astray.audit_persistence(PROMPTS, model, siblings=400, steps=2, **where),
    "recovery": lambda model, **where: astray.audit_recovery(
        questions(80, wrong_answer="Rome"), "planted:stubborn", distances=[0], **where
    ),
}


@pytest.mark.parametrize(
    ("nodes", "wanted", "expected"),
    [
        ([{"CPU": 8}, {"CPU": 4}, {}], None, (2, {"num_cpus": 4})),
        ([{"CPU": 8}], 3, (3, {"num_cpus": 2})),
        ([{"CPU": 8}, {"CPU": 8, "GPU": 4}], None, (4, {"num_gpus": 1, "num_cpus": 0})),
        ([{"GPU": 4}, {"GPU": 4}], 2, (2, {"num_gpus": 4, "num_cpus": 0})),
    ],
)
def test_workers_share_out_the_gpus_or_else_the_cores(nodes, wanted, expected):
    assert cluster.shares(nodes, wanted) == expected


def test_more_workers_than_places_are_refused():
    with pytest.raises(astray.InputError, match="2 CPUs, too few for 3"):
        cluster.shares([{"CPU": 2}], 3)


def test_no_local_cluster_starts_unless_ray_takes_loopback_for_its_address(tmp_path, monkeypatch):
    with private(tmp_path):
        assert ray.util.get_node_ip_address() == "127.0.0.1"
    monkeypatch.setattr(ray.util, "get_node_ip_address", lambda: "192.0.2.1")
    monkeypatch.setattr(ray, "init", None)
    with pytest.raises(astray.InputError, match="beyond loopback"):
        astray.audit_persistence(PROMPTS, "planted:neutral", ray="local", out=tmp_path / "run")


def test_an_address_that_nobody_answers_is_refused_without_ray(tmp_path, monkeypatch):
    monkeypatch.setattr(ray, "init", None)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(astray.InputError, match="Cannot join the Ray cluster"):
            astray.audit_persistence(PROMPTS, "planted:neutral", ray=f"127.0.0.1:{deaf.getsockname()[1]}", out=tmp_path)


def started():
    return psutil.Process().children(recursive=True)


@pytest.mark.large
def test_a_local_cluster_listens_on_loopback_reports_bad_input_and_ends(tmp_path, monkeypatch):
    listening, check = set(), cluster.Cluster.check

    def look(self, items):
        everyone = psutil.Process(), *started()
        listening.update(c.laddr.ip for p in everyone for c in p.net_connections() if c.status == "LISTEN")
        check(self, items)

    monkeypatch.setattr(cluster.Cluster, "check", look)
    with pytest.raises(astray.InputError, match="Prompt 1 is too short"):
        astray.audit_persistence(["One"], "planted:neutral", onset="embedding", ray="local", out=tmp_path / "run")
    assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}
    assert not ray.is_initialized()


@pytest.fixture(scope="module")
def two_nodes(tmp_path_factory):
    with private(tmp_path_factory.mktemp("home")):
        nodes = Cluster()
        for _ in range(2):
            nodes.add_node(num_cpus=1, include_dashboard=False, node_ip_address="127.0.0.1")
    yield nodes.address
    nodes.shutdown()


@pytest.fixture
def _one_thread():
    """As each worker has. Another number of threads may round otherwise."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.mark.large
@pytest.mark.usefixtures("_one_thread")
@pytest.mark.parametrize("audit", AUDITS)
def test_two_nodes_give_the_results_of_one_process_though_a_worker_is_killed(
    audit, two_nodes, model, tmp_path, monkeypatch
):
    alone, append, killed = AUDITS[audit](model, out=tmp_path / "alone"), tables.append, []

    def kill_after_the_first_chunk(*arguments):
        if not killed:
            workers = [p for p in started() if p.status() != "zombie" and p.cmdline()[0].startswith("ray::Worker")]
            assert len({worker.ppid() for worker in workers}) == 2  # one on each node
            killed.append(max(workers, key=lambda worker: ".chunk" in worker.cmdline()[0]).pid)
            os.kill(killed[0], signal.SIGKILL)
        append(*arguments)

    replace, noticed = cluster.Cluster._replace, []
    monkeypatch.setattr(cluster.Cluster, "_replace", lambda *arguments: noticed.append(replace(*arguments)))
    monkeypatch.setattr(tables, "append", kill_after_the_first_chunk)
    spread = AUDITS[audit](model, ray=two_nodes, out=tmp_path / "spread")
    assert (len(noticed), spread.protocol_id) == (1, alone.protocol_id)
    for name in ("prompts.jsonl", "raw_log.csv", "results.csv"):
        assert (spread.folder / name).read_bytes() == (alone.folder / name).read_bytes()
    assert astray.verify(spread.folder).ok
