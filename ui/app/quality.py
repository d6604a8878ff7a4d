"""The Quality tab: an audit of the inferred links, held-out scores, and what has been learnt."""

from typing import TYPE_CHECKING, Any

import gradio as gr

from ui.app.context import RequestContext
from ui.app.controls import site_choices, site_filter
from ui.app.wiring import Updates, Wiring, panel
from ui.charts import Bars

if TYPE_CHECKING:
    from recommender.review.results import Audit

SIZES = (30, 100, 300)
SITES = 6
"""The most tenants whose priors or precision are shown at once. The filter reaches the others."""


class QualityTab:
    def __init__(self, wiring: Wiring, tab: gr.Tab) -> None:
        with gr.Row(elem_classes="filters narrow"):
            self.site = site_filter(wiring, "quality")
        self.audit, self.held_out, self.habits = panel("audit"), panel("held-out"), panel("habits")

        triggers, outputs = [tab.select, self.site.change], [self.site, self.audit, self.held_out, self.habits]
        entered = wiring.on(triggers, self.enter, [self.site], outputs)
        wiring.on([entered.then], self.measure, [self.site], [self.held_out])
        wiring.actions(self.audit, {"draw": self.draw, "answer": self.answer}, [self.site], [self.audit])

    def enter(self, context: RequestContext, site: str | None) -> Updates:
        names = [site] if site else context.tenants[:SITES]
        habits = [
            (each, Bars.of([100 * share for share in each.delays])) for each in map(context.store.habits, names) if each
        ]
        return {
            self.site: site_choices(context),
            self.held_out: context.render("held_out", measuring=True),
            self.habits: context.render("habits", habits=habits),
        } | self._show(context, context.store.audit(), site)

    def measure(self, context: RequestContext, site: str | None) -> Updates:
        """Show the held-out scores. They take seconds, so they are loaded after the rest of the tab."""
        scores = context.store.held_out(tenant=site or None)
        return {self.held_out: context.render("held_out", measuring=False, scores=scores)}

    def draw(self, context: RequestContext, data: dict[str, Any], site: str | None) -> Updates:
        return self._show(context, context.store.draw_audit(int(data["form"]["size"]), tenant=site or None), site)

    def answer(self, context: RequestContext, data: dict[str, Any], site: str | None) -> Updates:
        answers = {data["id"]: data["answer"] or None}
        return self._show(context, context.store.answer_audit(data["audit"], answers, by=context.signature), site)

    def _show(self, context: RequestContext, audit: "Audit | None", site: str | None) -> Updates:
        if audit and site and site not in audit.tenants:
            audit = None
        items = [item for item in audit.items if not site or item.solution.tenant_id == site] if audit else []
        tenants = list(audit.tenants.items()) if audit and not site else []
        page = context.render(
            "audit",
            audit=audit,
            precision=audit and (audit.tenants[site] if site else audit.precision),
            answered=[item for item in items if item.answer],
            waiting=[item for item in items if not item.answer],
            tenants=tenants[:SITES],
            sizes=SIZES,
        )
        return {self.audit: page}
