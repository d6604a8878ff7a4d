import shutil
import time
from datetime import datetime

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from recommender import InputError, Store
from tests.builders import planted_log
from ui.access import Authenticator, add_credential
from ui.http import create_api
from ui.service.schedule import scheduled, tend
from ui.service.settings import load_settings

SETTINGS = """
store = "plant"
source.share = {folder = "exports", settle = "0s"}
server.sync_every = "1s"
report.folder = "reports"
backup = {folder = "backups", keep = "2d"}
"""


@pytest.fixture
def plant(tmp_path):
    (tmp_path / "exports").mkdir()
    planted_log(6).assign(chain_id="", tenant_id="riverside").to_csv(tmp_path / "exports" / "monday.csv", index=False)
    (tmp_path / "plant.toml").write_text(SETTINGS)
    return Store.open(tmp_path / "plant", create=True), load_settings(tmp_path / "plant.toml")


def client_of(store, **more):
    return TestClient(create_api(Authenticator(store), metrics=True), "http://localhost", **more)


def test_each_day_has_one_report_and_backup_and_old_backups_expire(plant, tmp_path):
    (own := tmp_path / "backups" / "backup-before-the-upgrade").mkdir(parents=True)
    for day, hour in ((1, 6), (1, 7), (3, 6), (4, 3)):
        tend(*plant, datetime(2025, 3, day, hour))
    assert sorted(path.name for path in (tmp_path / "reports").iterdir()) == [
        f"report-2025-03-0{n}.html" for n in (1, 3)
    ]
    backups = sorted(path.name for path in own.parent.glob("[!.]*"))
    assert backups == ["backup-2025-03-03", "backup-2025-03-04", own.name]
    assert len(Store.open(own.with_name(backups[0])).history()) == 12


def test_health_says_when_data_arrived_and_when_a_source_is_quiet_or_fails(plant, tmp_path):
    client = client_of(plant[0])
    assert client.get("/health").json() == {"status": "ok"}
    with scheduled(*plant):
        deadline = time.monotonic() + 60
        while not list((tmp_path / "backups").glob("backup-????-??-??")) + list(
            (tmp_path / "plant").glob(".sync/*.json")
        ):
            assert time.monotonic() < deadline
            time.sleep(0.1)
    told = client.get("/health").json()
    assert (told["data"], time.time() - datetime.fromisoformat(told["last_arrival"]).timestamp() < 60) == (
        "arriving",
        True,
    )

    (tmp_path / "plant.toml").write_text(SETTINGS.replace("settle", "quiet_after"))
    tend(plant[0], impatient := load_settings(tmp_path / "plant.toml"), datetime(2025, 3, 1))
    assert client.get("/health").json() == told | {"data": "quiet"}
    shutil.rmtree(tmp_path / "exports")
    tend(plant[0], impatient, datetime(2025, 3, 1))
    assert client.get("/health").json() == told | {"data": "failing"}


def test_metrics_count_without_texts_or_names_and_need_every_tenant(plant, tmp_path):
    (tmp_path / "exports" / "broken.csv").write_text("Name\nGate\n")
    tend(*plant, datetime(2025, 3, 1))
    store = plant[0]
    client = client_of(store, headers={"Authorization": f"Bearer {add_credential(store.folder, 'anna')}"})
    client.post("/api/v1/search", json={"text": "leak"})
    client.delete("/api/v1/decisions/riverside")
    page = client.get("/metrics").text
    samples = {
        (each.name, *each.labels.values()): each.value
        for family in text_string_to_metric_families(page)
        for each in family.samples
    }
    assert samples["recommender_records", "problem"] == 6
    assert samples["recommender_files_set_aside",] == samples["recommender_request_seconds_count", "search", "200"] == 1
    assert [word for word in ("riverside", "anna", "leak", "broken", "share") if word in page] == []
    limited = add_credential(store.folder, "ben", ["riverside"])
    statuses = [
        client.get("/metrics", headers={"Authorization": f"Bearer {each}"}).status_code for each in (limited, "")
    ]
    assert statuses == [403, 401]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('backup = {folder = "x", at = 2}', "backup.at: Give a time of day"),
        ("server.prot = 80", "server.prot: There is no such setting"),
        ('source.a = {folder = "x", quiet_after = "soon"}', "source.a.quiet_after: Give a number"),
        ('source.a.url = "sqlite:///x.db"', "source.a: Give either folder, or url and query"),
        ('target.url = "postgresql://me:${NOT_SET_ANYWHERE}@localhost/x"', "NOT_SET_ANYWHERE is not set"),
        ('source.a.folder = "x"\ntarget.folder = "./x"', "also a source"),
        ('login = {issuer = "http://id.example", client_id = "a", client_secret = "b", groups = {}}', "https://"),
        ('backup.folder = "C:\\Users"', "no TOML file"),
    ],
)
def test_a_wrong_setting_is_named(line, cause, tmp_path):
    (path := tmp_path / "plant.toml").write_text(f'\ufeffstore = "plant"\n{line}')
    with pytest.raises(InputError, match=cause):
        load_settings(path)
