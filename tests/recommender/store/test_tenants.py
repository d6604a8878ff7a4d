import pandas as pd


def test_a_limited_view_links_its_own_tenants_alone(store, planted):
    log = planted[:200].drop(columns="chain_id")
    store.ingest(pd.concat([log.assign(tenant_id="north"), log[:150].assign(tenant_id="south")]))
    store.link()
    store.ingest(
        pd.concat([log.assign(tenant_id="south"), planted[200:210].drop(columns="chain_id").assign(tenant_id="north")])
    )
    north, south = store.limited_to("north"), store.history(tenant="south")
    for refit in (False, True):
        assert north.link(refit=refit).ran
        assert store.history(tenant="south").equals(south)
    assert not north.link().ran
    assert [each.waiting for each in store.info().tenants] == [0, 50]

    assert store.link().added > 10
    assert [each.waiting for each in store.info().tenants] == [0, 0]
    assert not store.link().ran
