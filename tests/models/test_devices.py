"""What runs on a GPU. Each test of the real thing skips without one."""

import warnings

import pytest
import tiny
import torch
from scripted import log_of, questions

import astray
from astray.models import memory
from astray.models.loading import load_model, pick_device

GPUS = [
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.mps.is_available(), reason="no MPS GPU")),
]


@pytest.mark.parametrize(("cuda", "mps", "picked"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_the_best_device_is_picked(cuda, mps, picked, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.mps, "is_available", lambda: mps)
    assert pick_device(None).type == picked


def test_weights_go_to_the_freest_gpu_or_to_all(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: ([10e9, 20e9][gpu.index], 24e9))
    assert [memory.placement("m", size, None) for size in (12e9, 25e9)] == ["cuda:1", "balanced"]
    with pytest.raises(astray.InputError, match=r"takes 12\.0 GB, and 10\.0 GB of GPU memory are free"):
        memory.placement("m", 12e9, torch.device("cuda:0"))


def test_a_model_that_accelerate_has_placed_keeps_the_shared_cache_and_its_logits():
    from accelerate import dispatch_model

    placed = dispatch_model(tiny.module(), {"model": "cpu", "lm_head": "cpu"}, force_hooks=True)
    model = load_model(placed, tiny.tokenizer())
    assert model.reach
    found = model.start([(5, 6, 7)], 1, 0).logits([0])[0]
    torch.testing.assert_close(found, tiny.stock_logits(tiny.module(), [5, 6, 7]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("device", GPUS)
def test_a_gpu_gives_the_cpu_s_results(device, model, tmp_path):
    def audits(where):
        options = {"device": where, "out": tmp_path / where / "e"}
        evidence = astray.audit_evidence(questions(), model, temperature=0, **options)
        options["out"] = tmp_path / where / "p"
        return log_of(evidence), astray.audit_persistence(["One", "Two"], model, onset="embedding", steps=4, **options)

    (ours, rolled), (expected, on_cpu) = audits(device), audits("cpu")
    assert ours["gold_energy"].to_list() == pytest.approx(expected["gold_energy"].to_list(), abs=1e-3)
    assert rolled.closed.divergence == pytest.approx(on_cpu.closed.divergence, rel=0.05)


@pytest.mark.parametrize("device", GPUS)
def test_bfloat16_on_a_gpu_keeps_its_logits_in_float32(device, model):
    logits = load_model(model, device=device, dtype="bfloat16").start([(5, 6)], 1, 0).logits([0])
    assert logits.dtype == torch.float32
    assert not torch.equal(logits, logits.bfloat16().float())


@pytest.mark.parametrize("device", GPUS[:1])
def test_the_host_is_waited_for_by_step_and_not_by_row(device, model, tmp_path):
    def waits(siblings):
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                astray.audit_persistence(["One"], loaded, siblings=siblings, steps=8, out=tmp_path / str(siblings))
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("synchronizing" in str(warning.message) for warning in seen)

    loaded = load_model(model, device=device)
    assert 0 < waits(200) < 2 * waits(4)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="fewer than two GPUs")
def test_a_model_on_two_gpus_gives_stock_logits(model, monkeypatch):
    layers = {"model.embed_tokens": 0, "model.rotary_emb": 0, "model.layers.0": 0, "model.layers.1": 1}
    monkeypatch.setattr(memory, "placement", lambda *_: layers | {"model.norm": 1, "lm_head": 1})
    found = load_model(model, device="cuda").start([(5, 6, 7)], 1, 0).logits([0])[0]
    torch.testing.assert_close(found.cpu(), tiny.stock_logits(tiny.module(), [5, 6, 7]), atol=1e-4, rtol=0)
