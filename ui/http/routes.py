"""The API's routes. Each is one call on the caller's view of the store, which enforces the limits."""

from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Query, Request

from recommender import Answer
from recommender.search.answer import Suggestions
from recommender.store.results import Ingested
from ui.http import bodies
from ui.http.guard import AdmittingRoute, Reader, Writer


def _faults(described: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": bodies.Fault, "description": text} for status, text in described.items()}


_ANY = _faults(
    {
        401: "The credential is missing or not valid.",
        404: "No such tenant, record or decision, or none that the credential may see.",
        422: "The request cannot be used as it is.",
        429: "The caller sends too many requests. Repeat this one after `Retry-After` seconds.",
        503: "The server cannot use its store, model or credentials. Repeat the request once that is mended.",
    }
)
_WRITING = _faults(
    {
        403: "The credential may not make this change.",
        409: "Another writer has the store: repeat after `Retry-After` seconds. Without that header, `seen` is old.",
        413: "The body is too large.",
    }
)

router = APIRouter(route_class=AdmittingRoute, responses=_ANY)


@router.post("/search")
def search(asked: bodies.Search, caller: Reader, request: Request) -> Answer:
    """What was done about problems like this one. It is a POST so that no query stands in a URL or a proxy's log."""
    return request.app.state.searchers.answer(caller.store, "search", asked.model_dump(exclude_none=True))


@router.post("/suggestions")
def suggest(asked: bodies.Draft, caller: Reader, request: Request) -> Suggestions:
    """For an entry that is being written: the problems that it may answer or repeat, and what worked before."""
    return request.app.state.searchers.answer(caller.store, "suggest", asked.model_dump(exclude_none=True))


@router.post("/records", responses=_WRITING)
def add_records(asked: bodies.NewRecords, caller: Writer) -> Ingested:
    """Add new records and update changed ones, all or none. They can be searched at once."""
    rows = asked.model_dump(mode="json", exclude_none=True)["records"]
    return caller.store.ingest(
        pd.DataFrame([{"type": ""} | row for row in rows], dtype="str").fillna(""), revert=asked.revert
    )


@router.post("/link", responses=_WRITING)
def link(caller: Writer) -> bodies.Linked:
    """Link what is new or changed in the credential's tenants. The response comes when the run has ended."""
    run = caller.store.link()
    number = run.number if caller.store.tenants is None else None
    return bodies.Linked(added=run.added, withdrawn=run.withdrawn, run=number)


@router.get("/chain")
def get_chain(asked: Annotated[bodies.ChainOf, Query()], caller: Reader) -> bodies.Chain:
    """The records that share a chain with this one, with their links."""
    records = caller.store.chain(asked.record_id, tenant=asked.tenant)
    return bodies.Chain(chain_id=records["chain_id"].iloc[0], records=_rows(records))


@router.post("/decisions", responses=_WRITING)
def decide(asked: bodies.Decision, caller: Writer) -> bodies.Decided:
    """Correct a link, a duplicate, a role or a state. It counts at once, and no run overwrites it."""
    store, record, tenant = caller.store, asked.solution_id, asked.tenant
    said = store.decide(record, asked.verdict, asked.problem_ids, tenant=tenant, by=caller.by, seen=asked.seen)
    known = store.decisions(record, tenant=tenant)
    own = known["tenant_id"].isin(known["tenant_id"][known["decision_id"] == said])
    return bodies.Decided(decision_id=said, earlier=[each for each in known["decision_id"][own] if each != said])


@router.get("/decisions")
def list_decisions(asked: Annotated[bodies.DecisionsOn, Query()], caller: Reader) -> bodies.Decisions:
    """The decisions that have not been taken back, the latest first."""
    decisions = caller.store.decisions(asked.record_id, tenant=asked.tenant)
    page = decisions.iloc[asked.offset : asked.offset + asked.limit]
    return bodies.Decisions(count=len(decisions), decisions=_rows(page.drop(columns="problem")))


@router.post("/marks", responses=_WRITING)
def mark(asked: bodies.Mark, caller: Writer) -> bodies.Recorded:
    """Say that a fix helped, that it is not to be recommended, or that it is cleared again."""
    said = caller.store.mark(asked.solution_id, asked.mark, tenant=asked.tenant, by=caller.by, voter=caller.voter)
    return bodies.Recorded(decision_id=said)


@router.delete("/decisions/{decision_id}", status_code=204, responses=_WRITING)
def undo(decision_id: bodies.Name, caller: Writer) -> None:
    """Take back a decision or a mark."""
    caller.store.undo(decision_id)


@router.get("/marks")
def list_marks(asked: Annotated[bodies.MarksOf, Query()], caller: Reader) -> bodies.Marks:
    """The marks that have not been taken back, the latest first."""
    marks = caller.store.marks(tenant=asked.tenant)
    return bodies.Marks(count=len(marks), marks=_rows(marks.iloc[asked.offset : asked.offset + asked.limit]))


@router.get("/report")
def report(asked: Annotated[bodies.ReportOn, Query()], caller: Reader) -> bodies.Problems:
    """What is new, fixed and unresolved, what keeps coming back, and the equipment with the most problems."""
    found = caller.store.report(**asked.model_dump(exclude={"offset", "limit"}))
    told: dict[str, Any] = {"weeks": _rows(found.weeks), "new_since": found.new_since, "as_of": found.as_of}
    for name in ("open", "recurring", "new", "fixed", "equipment"):
        table = getattr(found, name)
        told |= {name: _rows(table.iloc[asked.offset : asked.offset + asked.limit]), f"{name}_count": len(table)}
    return bodies.Problems(**told)


@router.get("/info")
def info(caller: Reader) -> bodies.Description:
    """The settings of linking, and the counts and freshness of each tenant that the credential may see."""
    store, found = caller.store, caller.store.info()
    runs: dict[str, Any] = {} if store.tenants is None else {"run": None, "run_time": None}
    return bodies.Description(**vars(found) | runs, read_only=caller.writing.store.read_only)


def _rows(table: pd.DataFrame) -> list[Any]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
