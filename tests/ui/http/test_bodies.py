def test_a_chain_gives_roles_and_a_list_of_the_other_problems_that_are_closed(client):
    def record(name, kind, text, chain):
        when = {"tenant_id": "north", "datetime": "2024-06-01T08:00"}
        return {"record_id": name, "type": kind, "text": text, "chain_id": chain} | when

    records = [
        record("4710", "problem", "Pump leaks", "leak"),
        record("4711", "problem", "Puddle by the pump", "puddle"),
        record("4712", "solution", "Replaced the seal, also fixes 4711", "leak"),
    ]
    client.post("records", json={"records": records})
    chain = client.get("chain", params={"record_id": "4710"}).json()["records"]
    assert [(each["role"], each["also_closes"]) for each in chain] == [("", []), ("repair", ["4711"])]
