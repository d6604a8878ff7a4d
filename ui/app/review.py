"""The Review tab: one question at a time, and learning from the answers."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import gradio as gr
import pandas as pd

from recommender.store.results import Run
from ui.app.context import RequestContext
from ui.app.controls import Page, site_choices, site_filter
from ui.app.sessions import Job, Progress, Sessions
from ui.app.wiring import Updates, Wiring, panel

if TYPE_CHECKING:
    from recommender.review.results import Question
    from recommender.training import Card

EVIDENCE = ("time", "place", "text", "citation", "reranker")
FULL_BAR = 5.0
"""Log-odds at which a bar is full: about 150 to 1."""
MINUTES = (5, 15, 30)


@dataclass(frozen=True)
class ReviewStep:
    question: "Question"
    outcome: str
    decision_id: str = ""
    """A skip has none."""


@dataclass(frozen=True)
class ReviewState:
    """What one page has done. The decisions themselves are in the store."""

    steps: tuple[ReviewStep, ...] = ()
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
    def __init__(self, wiring: Wiring, tab: gr.Tab, sessions: Sessions) -> None:
        self.sessions = sessions
        with gr.Row(elem_classes="filters narrow"):
            self.site = site_filter(wiring, "review")
        self.question, self.review_state = panel("question"), gr.State(ReviewState())
        self.learning, self.progress = panel("learning"), panel("learning-progress")

        inputs, outputs = [self.review_state, self.site], [self.question, self.review_state, self.site, self.learning]
        entered = wiring.on([tab.select, self.site.change], self.enter, inputs, outputs)
        answers = {"accept": self.accept, "none": self.none, "skip": self.skip, "undo": self.undo, "again": self.again}
        wiring.actions(self.question, answers, inputs, outputs)
        asked = wiring.actions(self.learning, {"learn": self.learn, "page": self.page}, [], [self.learning])
        wiring.watch([entered, asked], self.progress, self._job, self.enter, inputs, outputs)

    def enter(self, context: RequestContext, review_state: ReviewState, site: str | None) -> Updates:
        decided = sum(each.decisions for each in context.store.info().tenants if not site or each.tenant_id == site)
        asking = self.ask(context, replace(review_state, decided=decided), site)
        return asking | {self.site: site_choices(context)} | self.page(context, {"page": "0"})

    def accept(self, context: RequestContext, data: dict[str, str], review_state: ReviewState, site: str) -> Updates:
        return self._answer(context, data, review_state, site, "accepted")

    def none(self, context: RequestContext, data: dict[str, str], review_state: ReviewState, site: str) -> Updates:
        return self._answer(context, data, review_state, site, "rejected")

    def skip(self, context: RequestContext, data: dict[str, str], review_state: ReviewState, site: str) -> Updates:
        steps = (ReviewStep(review_state.shown, "skipped"),) if review_state.shown else ()
        return self.ask(context, replace(review_state, steps=review_state.steps + steps), site)

    def again(self, context: RequestContext, data: dict[str, str], review_state: ReviewState, site: str) -> Updates:
        return self.ask(
            context, replace(review_state, steps=tuple(step for step in review_state.steps if step.decision_id)), site
        )

    def undo(self, context: RequestContext, data: dict[str, str], review_state: ReviewState, site: str) -> Updates:
        if not review_state.steps:
            return {}
        *earlier, last = review_state.steps
        if last.decision_id:
            context.store.undo(last.decision_id)
        review_state = replace(
            review_state, steps=tuple(earlier), decided=max(review_state.decided - bool(last.decision_id), 0)
        )
        return self.ask(context, review_state, site, last.question)

    def ask(
        self, context: RequestContext, review_state: ReviewState, site: str | None, question: "Question | None" = None
    ) -> Updates:
        queue = context.store.questions(1, tenant=site or None, skip=review_state.skipped)
        review_state = replace(review_state, shown=question or next(iter(queue.items), None))
        page = context.render("review", review_state=review_state, queue=queue, evidence=EVIDENCE, full_bar=FULL_BAR)
        return {self.question: page, self.review_state: review_state}

    def learn(self, context: RequestContext, data: dict[str, Any]) -> Updates:
        store, minutes = context.store, min(int(data["form"].get("minutes", 0)), max(MINUTES))

        def learn(progress: Progress) -> Learnt:
            card = store.train(max_minutes=minutes, progress=progress) if minutes else None
            run = store.link(refit=True, progress=progress)
            return Learnt(
                run, store.changes(run.number - 1).sort_values(["tenant_id", "solution_id"], kind="stable"), card
            )

        session = self.sessions.of(context.owner, context.page)
        if not (session.learning and session.learning.running):
            session.learning = Job("learning", learn)
        return self.page(context, {"page": "0"})

    def page(self, context: RequestContext, data: dict[str, str]) -> Updates:
        job = self._job(context)
        changes = Page.of(job.result.changes, data["page"]) if job and job.result else None
        may_train = context.store.tenants is None
        return {self.learning: context.render("learning", job=job, page=changes, may_train=may_train, minutes=MINUTES)}

    def _answer(
        self, context: RequestContext, data: dict[str, str], review_state: ReviewState, site: str, verdict: Any
    ) -> Updates:
        """Store a decision and ask the next question. A click counts only for the question that its button is on."""
        if not (question := review_state.shown) or question.key != (data["tenant"], data["id"]):
            return self.ask(context, review_state, site)
        problems = data.get("problem") or [candidate.problem.record_id for candidate in question.candidates]
        decision_id = context.store.decide(data["id"], verdict, problems, tenant=data["tenant"], by=context.signature)
        steps = (*review_state.steps, ReviewStep(question, verdict, decision_id))
        return self.ask(context, replace(review_state, steps=steps, decided=review_state.decided + 1), site)

    def _job(self, context: RequestContext) -> Job | None:
        return self.sessions.of(context.owner, context.page).learning
