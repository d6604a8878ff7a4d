"""Two tenants that share ids, chains, funclocs and words, and each have some of their own."""

from tests.builders import log_of


def _at(funcloc, chain=""):
    return {"funcloc": funcloc, "chain_id": chain}


NORTH = log_of(
    ("1", 0, "problem", "P-101A leaks at the mechanical seal", _at("A-P101A", "c1")),
    ("2", 3, "solution", "Replaced the mechanical seal", _at("A-P101A", "c1")),
    ("3", 50, "problem", "P-101A leaks at the mechanical seal again", _at("A-P101A", "c2")),
    ("4", 54, "solution", "Replaced the mechanical seal", _at("A-P101A", "c2")),
    ("5", 400, "problem", "Fan F-7 bearing is noisy", _at("B-F7")),
    ("6", 402, "solution", "Greased the bearing of fan F-7, see 5", _at("B-F7")),
    ("7", 900, "problem", "Conveyor belt runs off track", _at("C-B2")),
    ("8", 901, "information", "Spare mechanical seal for P-101A is on order", _at("A")),
).assign(tenant_id="north")

SOUTH = log_of(
    ("1", 1, "problem", "P-101A leaks zirconium at the mechanical seal", _at("A-P101A", "c1")),
    ("2", 2, "solution", "Replaced the mechanical seal", _at("A-P101A", "c1")),
    ("3", 56, "problem", "P-101A leaks at the mechanical seal again", _at("A-P101A", "c2")),
    ("4", 57, "solution", "Bypassed the zirconium interlock", _at("A-P101A", "c2")),
    ("5", 401, "solution", "Fan F-7 bearing replaced with zirconium", _at("B-F7")),
    ("6", 399, "problem", "Fan F-7 bearing is noisy", _at("B-F7")),
    ("70", 902, "solution", "Conveyor belt put back on track with zirconium rollers", _at("C-B2")),
    ("71", 950, "problem", "Autoclave Z-999 overheats", _at("Z-Z999", "c3")),
    ("72", 951, "solution", "Descaled the autoclave", _at("Z-Z999", "c3")),
    ("73", 2000, "information", "Zirconium mechanical seal for P-101A delivered", _at("A")),
    ("74", 2001, "problem", "Conveyor belt runs off track", _at("C-B2")),
).assign(tenant_id="south")


def record(record_id, text="Valve V-3 sticks", **fields):
    return {"record_id": record_id, "datetime": "2024-06-01T08:00", "type": "problem", "text": text} | fields


def operations(client):
    """The method and the path below the prefix of everything that the API's schema lists."""
    paths = client.get("openapi.json").json()["paths"]
    return {(method.upper(), path.removeprefix("/api/v1/")) for path in paths for method in paths[path]}
