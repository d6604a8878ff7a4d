import json

import pytest
from typer.testing import CliRunner

from recommender import InputError, Store
from tests.builders import planted_log
from ui.cli import app


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    opened = Store.open(tmp_path_factory.mktemp("audited"), create=True)
    for tenant in ("[red]east", "west"):
        opened.ingest(planted_log(15, gap=24).assign(tenant_id=tenant, chain_id=""))
    opened.link()
    return opened


def audit(store, *arguments):
    return CliRunner().invoke(app, ["audit", "--store", *map(str, (store.folder, *arguments))], catch_exceptions=False)


def test_a_sample_goes_out_and_its_answers_come_back(store, tmp_path):
    path = tmp_path / "audit.xlsx"
    assert (
        f"Drew 10 of {sum(each.linked for each in store.info().tenants)} "
        in audit(store, "-o", path, "--size", 10).stderr
    )
    assert "No link has been called" in audit(store, path).stdout

    drawn = store.audit()
    answers = {item.item_id: "right" if item.solution.tenant_id == "west" else "wrong" for item in drawn.items}
    store.answer_audit(drawn.audit_id, answers).write(path, overwrite=True)
    store.answer_audit(drawn.audit_id, dict.fromkeys(answers))

    figures = json.loads(audit(store, path, "--json").stdout)
    assert figures["precision"]["low"] < figures["precision"]["estimate"] == 0.5 < figures["precision"]["high"]
    assert figures["tenants"]["west"]["right"] == 5
    report = audit(store).stdout
    assert "Precision 50.0%, with a 95% interval" in report
    assert "[red]east" in report


def test_a_wrong_call_draws_nothing_and_keeps_the_file(store, tmp_path):
    taken, before = tmp_path / "taken.xlsx", store.audit()
    taken.write_text("answers")
    for arguments, message in [
        (("-o", taken), "may hold answers"),
        (("-o", tmp_path / "audit.csv"), "End its name in .xlsx"),
        (("-o", tmp_path / "absent" / "audit.xlsx"), "no folder"),
        ((taken, "-o", tmp_path / "new.xlsx"), "does not go with"),
        (("--size", 5), "--size needs --output"),
        ((taken,), "is no audit"),
    ]:
        with pytest.raises(InputError, match=message):
            audit(store, *arguments)
    assert (store.audit(), taken.read_text()) == (before, "answers")
