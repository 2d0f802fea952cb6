"""Kernels and buffers on a real cluster of worker processes, on loopback."""

import math
import os
import runpy

import numpy as np
import psutil
import pytest

import kernlet as kl
from helpers import ROOT, SAXPY

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

WORKER_MEMORY = 512 << 20


@pytest.fixture
def never_paused():
    # A worker whose driver alone takes most of the limit would pause for good.
    with dask.config.set({"distributed.worker.memory.pause": False}):
        yield


@pytest.fixture
def client(device, monkeypatch, never_paused):
    monkeypatch.setenv("KERNLET_DEVICE", device.id)
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        memory_limit=WORKER_MEMORY,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    with cluster, distributed.Client(cluster) as connection:
        yield connection


def scale_on_worker(kernel, x, a):
    y = kl.zeros(len(x))
    kernel(x, y, a, threads=len(x))
    # Kept, so that a second compile could not take the first one's place.
    vars(distributed.get_worker()).setdefault("kernels_seen", set()).add(kernel)
    return y


def test_each_worker_compiles_once_and_buffers_travel_both_ways(device, client):
    saxpy, x = device.kernel(SAXPY), device.array([1.0, 2.0, 3.0])
    workers = list(client.nthreads())
    tasks = [
        client.submit(scale_on_worker, saxpy, x, a, workers=[workers[a % 2]]) for a in range(16)
    ]
    for a, y in enumerate(client.gather(tasks)):
        assert y.device is device
        assert y.numpy().tolist() == [a, 2 * a, 3 * a]
    seen = client.run(lambda dask_worker: [k.device.id for k in dask_worker.kernels_seen])
    assert seen == {worker: [device.id] for worker in workers}


def test_an_array_larger_than_a_worker_survives_the_loss_of_one(client):
    example = runpy.run_path(str(ROOT / "examples" / "dask_map_blocks.py"))
    points = 80 * example["BLOCK"]
    assert points * 4 > WORKER_MEMORY
    processes = client.run(os.getpid)
    result = client.compute(example["integral"](points))

    def workers_with_results(dask_scheduler):
        return [address for address, state in dask_scheduler.workers.items() if state.has_what]

    while not (holders := client.run_on_scheduler(workers_with_results)):
        assert not result.done(), result.result()
    psutil.Process(processes[holders[0]]).kill()
    assert not result.done()
    np.testing.assert_allclose(result.result(timeout=300), math.sqrt(math.pi), rtol=1e-5)
    assert holders[0] not in client.nthreads()
