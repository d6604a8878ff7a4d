from dataclasses import replace

from recommender.logs import changes, with_links

LINKS = ["link_status", "linked_to", "candidate_id", "confidence", "reason"]


def test_a_native_log_gains_only_the_link_columns(read, no_links):
    log = read("record_id,chain_id,datetime,type,text,author\n1,,2024-03-01,problem,Leak, KM\n")
    output = with_links(log, no_links(log).assign(chain_id="C1"))
    assert list(output.columns) == ["record_id", "chain_id", "datetime", "type", "text", "author", *LINKS]
    assert output.iloc[0, :6].tolist() == ["1", "C1", "2024-03-01", "problem", "Leak", " KM"]


def test_the_original_chain_id_appears_only_when_one_was_replaced(read, no_links):
    log = read("chain_id,datetime,text\nC2,2024-03-01,Sealed\n")
    assert "original_chain_id" not in with_links(log, no_links(log))
    assert with_links(log, no_links(log).assign(original_chain_id="C2"))["original_chain_id"].tolist() == ["C2"]


def test_the_users_own_reason_and_confidence_are_not_lost(read, no_links):
    log = read("datetime,text,reason,confidence,link_status\n2024-03-01,Port down,wear,high,up\n")
    output = with_links(log, no_links(log).assign(reason="same location"))
    kept = ["input_reason", "input_confidence", "input_link_status", "reason"]
    assert output.loc[0, kept].tolist() == ["wear", "high", "up", "same location"]


def test_a_date_that_needed_an_option_is_added_in_plain_form_beside_the_original(read, no_links):
    log = read("datetime,text\n01/02/2024 06:00,Leak\n", date_order="dmy")
    output = with_links(log, no_links(log))
    assert output.loc[0, ["datetime", "normalised_datetime"]].tolist() == ["01/02/2024 06:00", "2024-02-01 06:00:00"]


def test_types_found_later_fill_the_gaps_and_replace_earlier_guesses(read, no_links):
    log = read("datetime,type,text,type_source\n2024-03-01,Störung,a,\n2024-03-01,,b,\n2024-03-01,problem,c,inferred\n")
    typed = replace(log, records=log.records.assign(type=["problem", "solution", "solution"]))
    assert with_links(typed, no_links(log))["type"].tolist() == ["Störung", "solution", "solution"]


def test_changes_are_the_new_links_by_the_ids_of_the_source(read, no_links):
    log = read(
        {
            "faults.csv": "Nr.;Werk;Datum;Störung\n1;A;01.03.2024;Leck\n1;B;01.03.2024;Lärm\n",
            "fixes.csv": "Nr.;Werk;Datum;Maßnahme\n1;A;02.03.2024;Dichtung neu\n2;B;02.03.2024;Lager neu\n",
        }
    )
    links = no_links(log).assign(link_status=["", "", "linked", "known"], linked_to=["", "", "1", "1"])
    new = changes(log, links)
    assert log.records["record_id"][2] == "solution-1"
    assert new[["tenant_id", "solution_id", "problem_id"]].to_numpy().tolist() == [["A", "1", "1"]]
