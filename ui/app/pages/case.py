"""The page of one case, where its links, roles and state are corrected."""

from recommender.casebook import closed_ids
from recommender.kinds import ROLES
from ui.app.context import RequestContext, View


def show(context: RequestContext) -> View:
    """Show the case of the record `id`. With `move`, one of its records is offered the problems that `find` finds."""
    params = context.params
    case = context.casebook.case(params.get("id", ""), tenant=params.get("of"))
    moving = next((record for record in case.records if record["record_id"] == params.get("move")), None)
    choices = moving and context.casebook.problems_for(
        params["move"], params.get("find", ""), tenant=moving["tenant_id"]
    )
    reports = [record for record in case.records if record["type"] == "problem"]
    roles = [role for role in ROLES if role != "routine"]
    page = context.render(
        "case", case=case, reports=reports, moving=moving, choices=choices, roles=roles, closed_ids=closed_ids
    )
    return View(page)
