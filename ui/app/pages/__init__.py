"""Each page draws itself from its address. Its buttons name an action, after which it is drawn again."""

from ui.app.context import Action, Page
from ui.app.pages import backfill, board, case, decisions, quality, review, search, timeline

PAGES = {
    "board": Page(board.show),
    "search": Page(search.show),
    "timeline": Page(timeline.show),
    "review": Page(review.show, review.job),
    "decisions": Page(decisions.show),
    "backfill": Page(backfill.show, backfill.job),
    "quality": Page(quality.show),
    "case": Page(case.show),
}
MENU = [name for name in PAGES if name != "case"]
ACTIONS: dict[str, Action] = (
    board.ACTIONS | decisions.ACTIONS | search.ACTIONS | review.ACTIONS | backfill.ACTIONS | quality.ACTIONS
)
