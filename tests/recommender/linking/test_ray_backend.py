import os
import signal
import socket
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import recommender
from benchmarks.generator import generate
from recommender import InputError
from recommender.linking import partitions
from tests.builders import planted_log
from tests.commands import run_here
from tests.long_runs import shrink

pytestmark = pytest.mark.slow

QUICK_TO_MISS_A_NODE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}


@pytest.fixture
def cluster():
    """Two nodes with one CPU each, on the loopback address."""
    from ray.cluster_utils import Cluster

    from recommender.linking.ray_backend import private

    with private():
        cluster = Cluster(enable_token_auth=False)
        try:
            cluster.add_node(include_dashboard=False, _system_config=QUICK_TO_MISS_A_NODE)
            cluster.add_node()
            yield cluster
        finally:
            cluster.shutdown()


def workers():
    """The live actors that hold models."""
    from ray._private.state import actors

    return [each for each in actors().values() if each["State"] == "ALIVE" and "_Actor" in each["ActorClassName"]]


def test_two_nodes_agree_with_one_machine_though_an_actor_and_a_node_are_killed(cluster, monkeypatch, tmp_path):
    shrink(monkeypatch)
    log, killed = tmp_path / "log.parquet", []
    generate(900, information=0.1, sites=2, years=1).assign(chain_id="").to_parquet(log)
    (node,) = cluster.worker_nodes

    def sabotage(stage, done, total):
        if stage == "embed" and not killed:
            os.kill(workers()[0]["Pid"], signal.SIGKILL)
            killed.append("actor")
        if stage == "apply" and killed == ["actor"] and 0 < done < total:
            cluster.remove_node(node, allow_graceful=False)
            killed.append("node")

    spread = recommender.link(log, rerank="never", engine="ray", ray_address=cluster.address, progress=sabotage).frame
    alone = recommender.link(log, rerank="never").frame
    solutions = alone["type"] == "solution"
    assert killed == ["actor", "node"]
    assert cluster.address.startswith("127.0.0.1:")
    assert "dashboard" not in cluster.head_node.all_processes
    assert (alone["link_status"][solutions] == "linked").mean() > 0.7
    assert (spread["linked_to"] == alone["linked_to"])[solutions].mean() >= 0.995


def test_partitions_give_the_same_file_and_warnings_on_ray(monkeypatch, tmp_path):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 40)
    log = pd.concat(planted_log(15, seed=seed).assign(tenant_id=f"site {seed}", chain_id="") for seed in range(2))
    log.iloc[-1, log.columns.get_loc("datetime")] = pd.Timestamp("2090-01-01")
    log.to_parquet(path := tmp_path / "log.parquet", index=False)
    for engine in ("ray", "local"):
        done = run_here("link", path, "-o", tmp_path / f"{engine}.parquet", "--rerank", "never", "--engine", engine)
        assert "log.parquet, row 60: the date '2090-01-01" in done.stderr
    pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / f"{engine}.parquet") for engine in ("ray", "local")))


def test_a_dead_address_is_named_at_once():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Cannot join a Ray cluster at '{address}'"):
            recommender.link(planted_log(3), engine="ray", ray_address=address)


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr("ray.__version__", "2.610.0"),
        lambda patch: patch.delattr("ray._private.node.Node.start_api_server"),
        lambda patch: patch.delattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER"),
    ],
    ids=["another release", "no server to hold back", "no switch for the loopback address"],
)
def test_a_ray_that_may_not_stay_private_is_never_started(change, monkeypatch):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    change(monkeypatch)
    with pytest.raises(InputError, match=r"is not started here.*ray\[data\]==.*ray_address="):
        recommender.link(planted_log(3), engine="ray")


def test_the_extra_installs_the_release_that_may_be_started():
    from recommender.linking.ray_backend import READ_RELEASE

    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"]["ray"] == [f"ray[data]~={READ_RELEASE}.0"]


def test_without_ray_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r"pip install .\.\[ray\]"):
        recommender.link(planted_log(3), engine="ray")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "spark"}, "local, ray"),
        ({"ray_address": "127.0.0.1:1"}, "engine='ray'"),
        ({"engine": "ray", "ray_address": "no port"}, "HOST:PORT"),
    ],
)
def test_a_bad_choice_of_engine_names_what_would_do(options, message):
    with pytest.raises(InputError, match=message):
        recommender.link(planted_log(3), **options)
