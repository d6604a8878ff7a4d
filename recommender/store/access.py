"""What a caller may see of a store and do to it. Every operation passes through here."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from index.messages import Message
from recommender.errors import BusyError, ForbiddenError, InputError, NotFoundError, choose_from
from recommender.store.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd

P = ParamSpec("P")
T = TypeVar("T")

READ_ATTEMPTS = 5
_TYPE_NAMES = {"problem": Message("problem"), "solution": Message("solution"), "": Message("record")}


@dataclass
class Shared:
    """What the views of one opened store have in common."""

    snapshot: Snapshot
    encoder_name: str
    kept: dict[str, Any] = field(default_factory=dict)
    """For what is costly to make again, such as the search index."""


def reading(operation: Callable[P, T]) -> Callable[P, T]:
    """Start a read again when a writer has removed the versions that it began with."""

    @wraps(operation)
    def patient(*arguments: P.args, **keywords: P.kwargs) -> T:
        for _ in range(READ_ATTEMPTS - 1):
            try:
                return operation(*arguments, **keywords)
            except BusyError:
                continue
        return operation(*arguments, **keywords)

    return patient


@dataclass(frozen=True, eq=False)
class Access:
    shared: Shared = field(repr=False)
    folder: Path
    tenants: frozenset[str] | None = None
    """The tenants that this view sees. `None` stands for all."""
    read_only: bool = False

    def snapshot(self) -> Snapshot:
        self.shared.snapshot = snapshot = Snapshot.of(self.folder, self.shared.encoder_name, self.shared.snapshot)
        return snapshot

    def visible(self, rows: "pd.DataFrame", tenant: str | None = None) -> "pd.DataFrame":
        """Return the rows of this view's tenants, or of the one that is asked for."""
        if self.tenants is not None:
            rows = rows[rows["tenant_id"].isin(self.tenants)]
        return rows if tenant is None else rows[rows["tenant_id"] == tenant]

    @contextmanager
    def working(self) -> Iterator[Snapshot]:
        """Hold the lock of a long write, and yield the state that it starts from."""
        from recommender.store.compaction import long_work

        with long_work(self.folder):
            yield self.snapshot()

    def kept(self, name: str, state: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` gives, made again only when `state` has changed. All views share it."""
        kept = self.shared.kept.get(name)
        if kept is None or kept[0] != state:
            kept = self.shared.kept[name] = (state, make())
        return kept[1]

    def history(self, snapshot: Snapshot, tenant: str | None) -> "pd.DataFrame":
        return self.visible(snapshot.history(), self.tenant(snapshot, tenant))

    def known(self, snapshot: Snapshot) -> list[str]:
        return [name for name in snapshot.manifest.tenants if self.tenants is None or name in self.tenants]

    def spelt(self, snapshot: Snapshot, tenant: str) -> str:
        """Return a tenant's name as the store spells it, or else as it is given."""
        if tenant in (known := self.known(snapshot)):
            return tenant
        from recommender.logs.ids import spelling

        return next((name for name in known if spelling(name) == spelling(tenant)), tenant)

    def tenant(self, snapshot: Snapshot, asked: str | None) -> str | None:
        """Return a tenant's stored name, or raise if it has no records. A hidden one is treated as nonexistent."""
        known, tenant = self.known(snapshot), None if asked is None else self.spelt(snapshot, asked)
        if tenant is None or tenant in known:
            return tenant
        raise NotFoundError("There is no tenant {asked!r}. {remedy}", asked=asked, remedy=choose_from(known))

    def chosen(self, snapshot: Snapshot, tenant: str | None) -> frozenset[str] | None:
        """Return the tenant that is asked for as a set, or else all of this view. `None` stands for every tenant."""
        spelt = self.tenant(snapshot, tenant)
        return self.tenants if spelt is None else frozenset([spelt])

    def find(self, snapshot: Snapshot, record_id: str, tenant: str | None, *types: str) -> "pd.Series":
        """Return a stored record, of one of any given types. Its tenant is needed only if several have this id."""
        tenant = self.tenant(snapshot, tenant)
        found = snapshot.tables.read("records", ["key", "tenant_id", "record_id", "type"], record_id=[record_id])
        found = self.visible(found[found["type"].isin(types)] if types else found, tenant)
        kind = [_TYPE_NAMES[name] for name in types or [""]]
        if found.empty:
            missing = Message("There is no {kind:or} {id!r}", kind=kind, id=record_id)
            where = Message(" in {tenant!r}", tenant=tenant) if tenant else ""
            raise NotFoundError("{missing}{where}. Check the id.", missing=missing, where=where)
        if len(found) > 1:
            raise InputError("Several tenants have a {kind:or} {id!r}. Name the tenant.", kind=kind, id=record_id)
        return found.iloc[0]

    def may_write(self) -> None:
        if self.read_only:
            raise ForbiddenError("This access is for reading only. Ask for a credential that may write.")

    def may_manage(self) -> None:
        """Raise unless this access may write and sees all tenants, as a change that reaches every tenant needs."""
        self.may_write()
        self.may_see_all()

    def may_see_all(self) -> None:
        if self.tenants is not None:
            raise ForbiddenError("This concerns every tenant. It needs an access that is limited to none.")
