import shutil

import pytest

from recommender import Store
from tests.builders import log_of

DAY = 24


def case(name, day, funcloc, problem, *solutions, tenant="north"):
    more = {"chain_id": name, "funcloc": funcloc, "tenant_id": tenant}
    fixes = [(f"{name}-s{step}", day * DAY + step + 1, "solution", text, more) for step, text in enumerate(solutions)]
    return [(f"{name}-p", day * DAY, "problem", problem, more), *fixes]


def alone(name, day, kind, text, tenant="north"):
    return [(name, day * DAY, kind, text, {"tenant_id": tenant})]


@pytest.fixture(scope="session")
def plant():
    """A model-written log of two tenants, with known links."""
    leak, trip = "Pump is leaking at the shaft", "Palletiser stops with a gate fault"
    return log_of(
        *case("seal1", 0, "N-10-P101A", leak, "Replaced the mechanical seal"),
        *case("seal2", 50, "N-10-P101A", "Pump leaking at shaft", "Mechanical seal replaced"),
        *case("seal3", 100, "N-20-P205", leak, "Replaced the mechanical seal on P-205"),
        *case("gland", 150, "N-30-P310", leak, "Tightened the gland nuts"),
        *case("again", 155, "N-30-P310", "Pump leaking at the shaft, big puddle"),
        *case("hum", 60, "N-10-P101A", "Motor hums and does not start", "Changed a blown fuse"),
        *case("gate1", 10, "N-40-PL450", trip, "Bypassed the interlock"),
        *case("gate2", 60, "N-40-PL450", trip, "Bypassed the interlock"),
        *case("gate3", 110, "N-40-PL450", trip, "Interlock bypassed"),
        *case("gate4", 160, "N-40-PL450", trip, "Realigned the door switch"),
        *case("ring", 20, "N-50-R201", "Gleitringdichtung am Rührer tropft", "Patrone getauscht"),
        *case("comp", 30, "N-60-K520", "Compressor overheats after an hour", "Blew out the oil cooler"),
        *case("power", 40, "", "Stromausfall in der Werkstatt", "Hauptschalter wieder eingelegt"),
        *case("cabinet", 45, "", "USV piept", "Akku erneuert"),
        *case("text", 70, "", "Fan F 330 rattles", "Balanced the impeller"),
        *case("rail", 80, "N-40", "Handrail loose on the stairs"),
        *alone("loose", 90, "solution", "Conveyor rollers squeaked, replaced two seized ones"),
        *alone("note", 95, "information", "Spare compressor arrives on Monday"),
        *case("seal1", 5, "S-10-P101A", leak, "Swapped in the zirconium sleeve", tenant="south"),
        *case("secret", 9, "S-10-P101A", "Autoclave pump leaking", "Replaced the mechanical seal", tenant="south"),
        *alone("note", 7, "information", "Compressor audit by the insurer", tenant="south"),
    )


@pytest.fixture(scope="session")
def store(plant, tmp_path_factory):
    """For reading only."""
    store = Store.open(tmp_path_factory.mktemp("plant"), create=True)
    store.ingest(plant)
    return store


@pytest.fixture
def north(store):
    return store.limited_to("north")


@pytest.fixture
def own(store, tmp_path):
    """A copy that a test may change."""
    return Store.open(shutil.copytree(store.folder, tmp_path / "store"))
