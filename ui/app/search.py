"""The Search tab: what fixed this before?"""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import gradio as gr

from ui.app.context import RequestContext
from ui.app.controls import Filters, scope
from ui.app.wiring import Handler, Updates, Wiring, panel

FIXES, MOST_FIXES = 5, 30
EXAMPLES = 4
EXAMPLE_LENGTH = (15, 70)
CHAIN_ROWS = 30

Key = tuple[str, str]
"""A record's tenant and id."""


@dataclass(frozen=True)
class Asked:
    """The search that is on the page, whatever has been typed since."""

    text: str = ""
    scope: dict[str, Any] = field(default_factory=dict)
    k: int = FIXES
    opened: Key | None = None
    """The fix whose chain is shown."""
    use: Key = ("", "")
    """The solution among its uses whose chain that is."""
    helped: dict[Key, str] = field(default_factory=dict)
    """The marks that this page has given, so that a second click takes one back."""

    def anew(self, text: str, filters: tuple[Any, ...]) -> Self:
        if (text.strip(), scope(*filters)) == (self.text, self.scope):
            return self
        return type(self)(text.strip(), scope(*filters), helped=self.helped)


class SearchTab:
    def __init__(self, wiring: Wiring, tab: gr.Tab) -> None:
        with gr.Row(elem_id="search-box"):
            keyboard = gr.InputHTMLAttributes(enterkeyhint="search", autocorrect="off", spellcheck=False)
            self.box = gr.Textbox(
                show_label=False,
                container=False,
                max_lines=1,
                autofocus=True,
                scale=9,
                elem_id="query",
                html_attributes=keyboard,
            )
            wiring.label(self.box, label="search.box", placeholder="search.placeholder")
            go = wiring.label(gr.Button(variant="primary", scale=0, min_width=120, elem_id="go"), value="search.go")
        entering = [wiring.blocks.load, tab.select]
        self.filters = Filters(wiring, "search", "filter.near", entering)
        self.answers, self.asked = panel("answers"), gr.State(Asked())

        inputs, outputs = [self.asked, *self.filters.components], [self.answers, self.asked]
        # One listener, so that a slow answer cannot overtake a later one.
        asking = [*entering, self.box.submit, go.click, *self.filters.changed]
        wiring.on(asking, self.search, [self.box, *inputs], outputs)
        actions = {
            "example": self.example,
            "more": self.more,
            "open": self.open,
            "helped": self.helped,
            "discourage": self.discourage,
            "undo": self.undo,
            "clear": self.clear,
        }
        resuming = {name: _resuming(action) for name, action in actions.items()}
        wiring.actions(self.answers, resuming, [self.box, *inputs], [*outputs, self.box])

    def search(self, context: RequestContext, text: str | None, asked: Asked, *filters: Any) -> Updates:
        return self.show(context, asked.anew(text or "", filters))

    def example(self, context: RequestContext, data: dict[str, str], asked: Asked, *filters: Any) -> Updates:
        return self.search(context, data["text"], asked, *filters) | {self.box: data["text"]}

    def more(self, context: RequestContext, data: dict[str, str], asked: Asked, *_: Any) -> Updates:
        return self.show(context, replace(asked, k=min(asked.k + FIXES, MOST_FIXES)))

    def open(self, context: RequestContext, data: dict[str, str], asked: Asked, *_: Any) -> Updates:
        opened = (data["tenant"], data["id"]) if data["use"] else None
        return self.show(context, replace(asked, opened=opened, use=(data["site"], data["use"])))

    def helped(self, context: RequestContext, data: dict[str, str], asked: Asked, *_: Any) -> Updates:
        key, helped = (data["tenant"], data["id"]), dict(asked.helped)
        if key in helped:
            context.store.undo(helped.pop(key))
        else:
            helped[key] = context.store.mark(
                data["id"], "helped", tenant=data["tenant"], by=context.signature, voter=context.owner[1]
            )
        return self.show(context, replace(asked, helped=helped))

    def discourage(self, context: RequestContext, data: dict[str, str], asked: Asked, *_: Any) -> Updates:
        """Mark a fix as not recommended, with a notice to undo that, since it moves last and may leave the page."""
        mark_id = context.store.mark(data["id"], "discouraged", tenant=data["tenant"], by=context.signature)
        return self.show(context, asked, mark_id)

    def undo(self, context: RequestContext, data: dict[str, str], asked: Asked, *_: Any) -> Updates:
        context.store.undo(data["id"])
        return self.show(context, asked)

    def clear(self, context: RequestContext, data: dict[str, str], asked: Asked, *_: Any) -> Updates:
        """Clear the "do not recommend" mark from each use of a fix, since it may be on any of them."""
        for fix in context.store.search(asked.text, **asked.scope, k=asked.k).results:
            if (fix.tenant_id, fix.record_id) == (data["tenant"], data["id"]):
                for use in fix.marked:
                    context.store.mark(use.record_id, "cleared", tenant=use.tenant_id, by=context.signature)
        return self.show(context, asked)

    def show(self, context: RequestContext, asked: Asked, mark_id: str = "") -> Updates:
        if not asked.text:
            page = context.render("search_start", examples=_examples(context, asked.scope.get("tenant")))
            return {self.answers: page, self.asked: asked}
        answer = context.store.search(asked.text, **asked.scope, k=asked.k)
        chain = context.store.chain(asked.use[1], tenant=asked.use[0]) if asked.opened else None
        page = context.render(
            "search",
            answer=answer,
            asked=asked,
            mark_id=mark_id,
            chain=[] if chain is None else list(map(_with_closed, chain.head(CHAIN_ROWS).to_dict("records"))),
            chain_length=0 if chain is None else len(chain),
            has_more=len(answer.results) == asked.k < MOST_FIXES,
        )
        return {self.answers: page, self.asked: asked}


def _resuming(action: Handler) -> Handler:
    """Wrap an action so that it rebuilds a lost search from the page's fields.

    Gradio forgets a page's state on a restart, and an hour after a tablet has slept.
    """

    def resumed(
        context: RequestContext, data: dict[str, str], text: str | None, asked: Asked, *filters: Any
    ) -> Updates:
        return action(context, data, asked if asked.text else asked.anew(text or "", filters), *filters)

    return resumed


def _with_closed(record: dict[Any, Any]) -> dict[Any, Any]:
    return record | {"also_closes": json.loads(record["also_closes"] or "[]")}


def _examples(context: RequestContext, tenant: str | None) -> list[str] | None:
    """Return example queries: the latest solved problems of the busiest funclocs, and the busiest funcloc itself.

    Return `None` in an empty store.
    """
    if not context.tenants:
        return None
    problems, busiest = context.timelines.timeline(tenant=tenant).problems, context.timelines.funclocs(tenant=tenant)
    fitting = problems[(problems["state"] == "fixed") & problems["text"].str.len().between(*EXAMPLE_LENGTH)]
    fitting = fitting.drop_duplicates("funcloc") if len(busiest) >= EXAMPLES else fitting
    texts = fitting.sort_values("funcloc", key=lambda funclocs: -funclocs.map(busiest).astype(float), kind="stable")[
        "text"
    ]
    return [*texts.drop_duplicates()[:EXAMPLES], *busiest.index[:1]]
