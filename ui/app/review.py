"""The Review tab: one question at a time, and learning from the answers."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import gradio as gr
import pandas as pd

from recommender.store.results import Run
from ui.app.desks import Desks
from ui.app.filters import site_choices, site_filter
from ui.app.jobs import Job, Progress
from ui.app.paging import Page
from ui.app.visit import Visit
from ui.app.wiring import Updates, Wiring, panel

if TYPE_CHECKING:
    from recommender.review.results import Question
    from recommender.training import Card

EVIDENCE = ("time", "place", "text", "citation", "reranker")
FULL_BAR = 5.0
"""Log-odds at which a bar is full: about 150 to 1."""
MINUTES = (5, 15, 30)


@dataclass(frozen=True)
class Step:
    question: "Question"
    outcome: str
    decision_id: str = ""
    """A skip has none."""


@dataclass(frozen=True)
class Sitting:
    """What one page has done. The decisions themselves are in the store."""

    steps: tuple[Step, ...] = ()
    shown: "Question | None" = None
    decided: int = 0

    @property
    def skipped(self) -> list[tuple[str, str]]:
        return [step.question.key for step in self.steps if not step.decision_id]


@dataclass(frozen=True)
class Learnt:
    run: Run
    changes: pd.DataFrame
    card: "Card | None"


class ReviewTab:
    def __init__(self, wiring: Wiring, tab: gr.Tab, desks: Desks) -> None:
        self.desks = desks
        with gr.Row(elem_classes="filters narrow"):
            self.site = site_filter(wiring, "review")
        self.question, self.sitting = panel("question"), gr.State(Sitting())
        self.learning, self.progress = panel("learning"), panel("learning-progress")

        inputs, outputs = [self.sitting, self.site], [self.question, self.sitting, self.site, self.learning]
        entered = wiring.on([tab.select, self.site.change], self.enter, inputs, outputs)
        answers = {"accept": self.accept, "none": self.none, "skip": self.skip, "undo": self.undo, "again": self.again}
        wiring.actions(self.question, answers, inputs, outputs)
        asked = wiring.actions(self.learning, {"learn": self.learn, "page": self.page}, [], [self.learning])
        wiring.watch([entered, asked], self.progress, self._job, self.enter, inputs, outputs)

    def enter(self, visit: Visit, sitting: Sitting, site: str | None) -> Updates:
        decided = sum(each.decisions for each in visit.store.info().tenants if not site or each.tenant_id == site)
        asking = self.ask(visit, replace(sitting, decided=decided), site)
        return asking | {self.site: site_choices(visit)} | self.page(visit, {"page": "0"})

    def accept(self, visit: Visit, data: dict[str, str], sitting: Sitting, site: str) -> Updates:
        return self._answer(visit, data, sitting, site, "accepted")

    def none(self, visit: Visit, data: dict[str, str], sitting: Sitting, site: str) -> Updates:
        return self._answer(visit, data, sitting, site, "rejected")

    def skip(self, visit: Visit, data: dict[str, str], sitting: Sitting, site: str) -> Updates:
        steps = (Step(sitting.shown, "skipped"),) if sitting.shown else ()
        return self.ask(visit, replace(sitting, steps=sitting.steps + steps), site)

    def again(self, visit: Visit, data: dict[str, str], sitting: Sitting, site: str) -> Updates:
        return self.ask(visit, replace(sitting, steps=tuple(step for step in sitting.steps if step.decision_id)), site)

    def undo(self, visit: Visit, data: dict[str, str], sitting: Sitting, site: str) -> Updates:
        if not sitting.steps:
            return {}
        *earlier, last = sitting.steps
        if last.decision_id:
            visit.store.undo(last.decision_id)
        sitting = replace(sitting, steps=tuple(earlier), decided=max(sitting.decided - bool(last.decision_id), 0))
        return self.ask(visit, sitting, site, last.question)

    def ask(self, visit: Visit, sitting: Sitting, site: str | None, question: "Question | None" = None) -> Updates:
        queue = visit.store.questions(1, tenant=site or None, skip=sitting.skipped)
        sitting = replace(sitting, shown=question or next(iter(queue.items), None))
        page = visit.render("review", sitting=sitting, queue=queue, evidence=EVIDENCE, full_bar=FULL_BAR)
        return {self.question: page, self.sitting: sitting}

    def learn(self, visit: Visit, data: dict[str, Any]) -> Updates:
        store, minutes = visit.store, min(int(data["form"].get("minutes", 0)), max(MINUTES))

        def learn(progress: Progress) -> Learnt:
            card = store.train(max_minutes=minutes, progress=progress) if minutes else None
            run = store.link(refit=True, progress=progress)
            return Learnt(
                run, store.changes(run.number - 1).sort_values(["tenant_id", "solution_id"], kind="stable"), card
            )

        desk = self.desks.of(visit.owner, visit.page)
        if not (desk.learning and desk.learning.running):
            desk.learning = Job("learning", learn)
        return self.page(visit, {"page": "0"})

    def page(self, visit: Visit, data: dict[str, str]) -> Updates:
        job = self._job(visit)
        changes = Page.of(job.result.changes, data["page"]) if job and job.result else None
        may_train = visit.store.tenants is None
        return {self.learning: visit.render("learning", job=job, page=changes, may_train=may_train, minutes=MINUTES)}

    def _answer(self, visit: Visit, data: dict[str, str], sitting: Sitting, site: str, verdict: Any) -> Updates:
        """It counts only for the question that the button belongs to."""
        if not (question := sitting.shown) or question.key != (data["tenant"], data["id"]):
            return self.ask(visit, sitting, site)
        problems = data.get("problem") or [candidate.problem.record_id for candidate in question.candidates]
        decision_id = visit.store.decide(data["id"], verdict, problems, tenant=data["tenant"], by=visit.signature)
        steps = (*sitting.steps, Step(question, verdict, decision_id))
        return self.ask(visit, replace(sitting, steps=steps, decided=sitting.decided + 1), site)

    def _job(self, visit: Visit) -> Job | None:
        return self.desks.of(visit.owner, visit.page).learning
