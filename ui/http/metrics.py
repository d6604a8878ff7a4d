"""Prometheus metrics. They hold no text, and no name of a person, tenant or file. It needs the extra `metrics`."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from fastapi import APIRouter, FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recommender import ForbiddenError, Store
from recommender.casebook import Casebook
from recommender.kinds import STATES
from recommender.sync.status import Condition, Status
from ui.http import routes
from ui.http.guard import AdmittingRoute, Reader

_ROUTES = {getattr(route, "endpoint", None): getattr(route, "name", "") for route in routes.router.routes}


class StoreCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status, tenants = Status.of(self._store.folder), self._store.info().tenants
        kinds = {"problem": "problems", "solution": "solutions", "information": "information"}
        records = {kind: sum(getattr(each, name) for each in tenants) for kind, name in kinds.items()}
        states = Counter(Casebook.of(self._store).states()["state"])
        conditions = Counter(each.condition for each in status.sources.values())
        yield _gauge("records", "Records in the store.", "type", records)
        yield _gauge("problems", "Problems in the store.", "state", {state: states[state] for state in STATES})
        yield _gauge("sources", "Sources.", "condition", {each: conditions[each] for each in get_args(Condition)})
        parts = ("linking", "target", "report", "backup")
        yield _gauge(
            "failing", "Whether a part failed when it last ran.", "part", {p: p in status.errors for p in parts}
        )
        set_aside = sum(len(each.set_aside) for each in status.sources.values())
        yield GaugeMetricFamily("recommender_files_set_aside", "Exports that cannot be read.", set_aside)
        if arrived := status.arrived:
            yield GaugeMetricFamily("recommender_last_arrival_seconds", "When data last arrived.", arrived.timestamp())


def _gauge(name: str, meaning: str, label: str, values: dict[str, int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"recommender_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


class Timing:
    """Times each request by the name of its route. A path could hold an id."""

    def __init__(self, app: ASGIApp, seconds: Histogram) -> None:
        self._app, self._seconds = app, seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = _ROUTES.get(scope.get("endpoint"), "other")
                self._seconds.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, send_and_note)


def add_metrics(api: FastAPI, store: Store) -> None:
    registry, router = CollectorRegistry(), APIRouter(route_class=AdmittingRoute)
    registry.register(StoreCollector(store))
    ProcessCollector(registry=registry)
    seconds = Histogram(
        "recommender_request_seconds", "Until the answer starts.", ["route", "status"], registry=registry
    )

    @router.get("/metrics", include_in_schema=False)
    def metrics(caller: Reader) -> Response:
        if caller.store.tenants is not None:
            raise ForbiddenError("This concerns every tenant. It needs an access that is limited to none.")
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    api.include_router(router)
    api.add_middleware(Timing, seconds=seconds)
