"""The page that asks one question at a time, and learns from the answers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from recommender.options import MIN_TRAINING_LINKS
from recommender.store.results import Run
from ui.app.context import Action, Notice, RequestContext, View
from ui.app.jobs import Job, Progress

if TYPE_CHECKING:
    from recommender.training import Card

EVIDENCE = ("time", "place", "text", "citation", "reranker")
FULL_BAR = 5.0
"""Log-odds at which a bar is full: about 150 to 1."""
MINUTES = (5, 15, 30)


@dataclass(frozen=True)
class Learnt:
    run: Run
    changes: pd.DataFrame
    card: "Card | None"


def show(context: RequestContext) -> View:
    session = context.session
    with context.sessions.assigning(session, "review") as taken:
        queue = context.casebook.questions(1, tenant=context.site, skip=[*session.skipped, *taken])
        question = next(iter(queue.items), None)
        if question and not context.caller.writing.store.read_only:
            session.claim("review", question.key)
    decided = sum(each.decisions for each in context.store.info().tenants if context.site in (None, each.tenant_id))
    asking = context.render(
        "review", question=question, queue=queue, decided=decided, evidence=EVIDENCE, full_bar=FULL_BAR
    )
    return View(asking + _learning(context), filters={"site": "filter.site"})


def _learning(context: RequestContext) -> str:
    learning = job(context)
    if context.caller.writing.store.read_only or not context.tenants or (learning and learning.running):
        return ""
    changes = learning.result.changes if learning and learning.result else None
    return context.render(
        "learning",
        job=learning,
        rows=None if changes is None else context.paged(changes[~changes["decided"]]),
        counts=None if changes is None else changes.value_counts(["decided", "change"]).to_dict(),
        links=context.casebook.training_links() if context.store.tenants is None else None,
        least=MIN_TRAINING_LINKS,
        minutes=MINUTES,
    )


def job(context: RequestContext) -> Job | None:
    return context.session.learning


def skip(context: RequestContext, data: dict[str, Any]) -> Notice:
    context.session.skipped.append((data["tenant"], data["id"]))
    return Notice(context.words("review.skipped", id=data["id"]), "warn")


def again(context: RequestContext, data: dict[str, Any]) -> None:
    context.session.skipped.clear()


def learn(context: RequestContext, data: dict[str, Any]) -> None:
    store, minutes = context.store, min(int(data["form"].get("minutes", 0)), max(MINUTES))

    def work(progress: Progress) -> Learnt:
        card = store.train(max_minutes=minutes, progress=progress) if minutes else None
        run = store.link(refit=True, progress=progress)
        return Learnt(run, context.casebook.changes(run.number - 1), card)

    if not (context.session.learning and context.session.learning.running):
        context.session.learning = Job("learning", work)


ACTIONS: dict[str, Action] = {"skip": skip, "again": again, "learn": learn}
