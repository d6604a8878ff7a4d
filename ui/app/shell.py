"""The page: its header and its five tabs."""

from collections.abc import Sequence
from pathlib import Path

import gradio as gr

from ui.access import Gate
from ui.app.backfill import BackfillTab
from ui.app.desks import Desks
from ui.app.quality import QualityTab
from ui.app.review import ReviewTab
from ui.app.search import SearchTab
from ui.app.timeline import TimelineTab
from ui.app.visit import Visit
from ui.app.wiring import Updates, Wiring, panel
from ui.words import LANGUAGES

PAGES = 500
"""The state of so many pages is kept. Gradio would keep 10,000, closed ones too, with all that each has shown."""


def build(gate: Gate, desks: Desks, models: Sequence[Path]) -> gr.Blocks:
    """It holds nothing of the store, since every visitor is sent the same."""
    with gr.Blocks(title="Solution Recommender", analytics_enabled=False, fill_width=True) as blocks:
        wiring, header = Wiring(blocks, gate), panel("header")

        def tab(name: str) -> gr.Tab:
            return wiring.label(gr.Tab(id=name, elem_id=f"{name}-tab"), label=f"tabs.{name}")

        with gr.Tabs(elem_id="tabs") as tabs:
            with tab("search") as search:
                SearchTab(wiring, search)
            with tab("backfill") as backfill:
                BackfillTab(wiring, backfill, desks, models)
            with tab("review") as review:
                ReviewTab(wiring, review, desks)
            with tab("timeline") as timeline:
                TimelineTab(wiring, timeline)
            with tab("quality") as quality:
                QualityTab(wiring, quality)

        def heading(visit: Visit) -> Updates:
            tenants = visit.store.info().tenants
            page = visit.render(
                "header",
                name=visit.owner[0],
                languages=LANGUAGES,
                records=sum(tenant.problems + tenant.solutions + tenant.information for tenant in tenants),
                latest=max((tenant.latest for tenant in tenants), default=None),
            )
            return {header: page}

        def arrive(visit: Visit) -> Updates:
            if visit.owner[1]:
                desks.of(visit.owner, visit.page)
            return wiring.translate(visit)

        def leave(request: gr.Request) -> None:
            desks.leave(request.session_hash or "")

        wiring.on([blocks.load], arrive, [], wiring.labelled)
        wiring.on([blocks.load, tabs.select], heading, [], [header])
        blocks.unload(leave)
    blocks.state_session_capacity = PAGES
    return blocks
