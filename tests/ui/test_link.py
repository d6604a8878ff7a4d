import re
import subprocess
import sys

import pandas as pd
import pytest

from tests.builders import planted_log
from tests.commands import run_here

HEADER = "record_id,datetime,type,text\n"
ROW = "1,2024-03-04 06:10,problem,Pumpe undicht\n"


def test_link_writes_the_output_and_sums_up_on_stderr(command, sample_path, tmp_path):
    result = command("link", sample_path, "-o", tmp_path / "out.csv")
    assert (result.returncode, result.stdout) == (0, "")
    linked = pd.read_csv(tmp_path / "out.csv")["link_status"].value_counts()["linked"]
    assert f"Solutions: {linked} linked" in result.stderr
    assert re.search(r"Seconds: read \d.*embed \d.*fit \d.*write \d", result.stderr)
    assert run_here("link", tmp_path / "out.csv", "-o", tmp_path / "again.csv").returncode == 0
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "out.csv").read_bytes()


def test_an_untyped_log_that_is_split_links_again_to_the_same_file(sample, tmp_path):
    joined = sample.drop(columns="type")
    joined.loc[len(joined)] = joined.iloc[2].to_dict() | {
        "record_id": "x",
        "chain_id": "",
        "text": "kein Ton>> Kontakte gereinigt",
    }
    joined.to_csv(tmp_path / "0.csv", index=False)
    for run in (0, 1):
        assert run_here("link", tmp_path / f"{run}.csv", "-o", tmp_path / f"{run + 1}.csv", "--split").returncode == 0
    assert len(pd.read_csv(tmp_path / "1.csv")) > len(joined)
    assert (tmp_path / "2.csv").read_bytes() == (tmp_path / "1.csv").read_bytes()


@pytest.mark.parametrize(
    ("content", "output", "message"),
    [
        ("record_id,type,text\n1,problem,x\n", "out.csv", "log.csv.*time"),
        (HEADER + ROW + "2,gestern,solution,ok\n", "out.csv", "log.csv.*3.*gestern"),
        (HEADER + ROW + "2,2024-03-04 07:00,banana,ok\n", "out.csv", "log.csv.*3.*banana"),
        (HEADER + ROW + "1,2024-03-04 07:00,solution,ok\n", "out.csv", "log.csv.*'1'"),
        (HEADER + ROW, "absent/out.csv", "no folder"),
        (HEADER + ROW, "log.csv", "also an input"),
    ],
    ids=["missing column", "unreadable date", "unknown type", "repeated id", "unwritable output", "output is input"],
)
def test_bad_input_gets_a_message_and_nothing_is_written(content, output, message, tmp_path):
    (tmp_path / "log.csv").write_text(content)
    result = run_here("link", tmp_path / "log.csv", "-o", tmp_path / output)
    assert result.returncode == 2
    assert re.search(message, result.stderr, re.DOTALL)
    assert "Traceback" not in result.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("log.csv", content)]


def test_train_ends_with_the_held_out_scores(tiny_encoder, own_cache, tmp_path):
    planted_log(80).to_csv(tmp_path / "log.csv", index=False)
    result = run_here(
        "train", tmp_path / "log.csv", "-o", tmp_path / "model", "--base", tiny_encoder, "--encoder", tiny_encoder
    )
    assert result.returncode == 0
    assert re.search(r"Held-out link F1 on 12 links: [\d.]+ with the model, [\d.]+ without", result.stderr)


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, ui.cli; print(*{'numpy', 'pandas', 'pydantic', 'torch', 'onnxruntime'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
