"""The linker: fitted to a log once, it scores the candidates of any slice of it, anywhere."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from index.progress import Progress, silent
from index.threads import TINY, alone, at_once, in_threads, single_threaded
from rerank.linkage.blocks import Block, bounded, cut
from rerank.linkage.comparisons import Comparer, Comparisons
from rerank.linkage.decoding import REPORTED
from rerank.linkage.features import MIN_LINKS, Association, Featurizer
from rerank.linkage.fitting import Observations, converge
from rerank.linkage.funclocs import FunclocCounts
from rerank.linkage.priors import LinkPriors, shipped_priors
from rerank.linkage.scored import Candidates, ScoredPairs
from rerank.linkage.text import PAIR_FEATURES, ReferenceSample, TextComparer, evenly
from rerank.records import ROUTINE, Pairs, Slice

logger = logging.getLogger(__name__)

ROUNDS = 3
"""Of a fit. Each later one knows from the one before which fixes go with which faults, and which have none."""
PASSES = 2
"""Of a prediction. The second compares each solution with the chains that the first has formed."""
MIN_SOLUTIONS = 30
"""A tenant with fewer gets no priors of its own."""
COLLAPSED = 0.1
"""A fit has collapsed if it finds fewer links than this share of the solutions and of the problems."""
KEPT_RECORDS = 16_000
"""Comparers are kept for so many records, at about 20 KB each."""

BlockRunner = Callable[[list[Block]], Iterable[tuple[int, Candidates]]]
"""Has `Linker.compare` called on blocks, in any order and any process. Each result comes with its block's position."""


@dataclass(frozen=True)
class TenantModel:
    sample: ReferenceSample
    counts: FunclocCounts
    priors: LinkPriors


@dataclass(frozen=True)
class Linker:
    window: float
    """The longest delay, in hours."""
    featurizer: Featurizer
    association: Association | None
    tenants: dict[str, TenantModel]
    """Those that the fit has seen. Any other is linked by the mean of their priors and the shipped ones."""

    @cached_property
    def _kept(self) -> dict[str, "_KeptComparer"]:
        """Each small tenant's last comparer. One of a single block needs the same in the fit and in each pass."""
        return {}

    @classmethod
    @single_threaded()
    def fit(cls, slices: Sequence[Slice], window: float, progress: Progress = silent) -> Self:
        """Adapt the shipped priors to a sample of `slices`: one per tenant, each with problems and solutions."""
        progress("fit", 0, ROUNDS)
        sample = bounded(slices)
        featurizer = Featurizer.fit([records for part in sample for records in (part.solutions, part.problems)])
        linker, association = cls(window, featurizer, None, {}), None
        fits = [
            TenantFit(*linker.comparer(part, np.ones(len(part.solutions), bool)))
            for part in sample
            if len(part.solutions) >= MIN_SOLUTIONS
        ]
        for done in range(ROUNDS):
            if done and max((each.probabilities.sum() for each in fits), default=0) >= MIN_LINKS:
                association = _fit_association(fits)
            at_once(*(partial(each.advance, association) for each in fits))
            at_once(*(each.recover for each in fits if not done and each.collapsed))
            progress("fit", done + 1, ROUNDS)
        if collapsed := [each.comparer.part.tenant for each in fits if each.collapsed]:
            logger.warning(
                "Hardly any solution%s fits a problem. Check with `recommender inspect` that the times, types and "
                "texts are read as they are meant.",
                f" of {collapsed[0]!r}" if collapsed[0] else "",
            )
        fitted = cls(window, featurizer, association, {each.comparer.part.tenant: each.model for each in fits})
        if all(part.horizons is None for part in sample):  # Stretches are not asked for again.
            fitted._kept.update(linker._kept)
        return fitted

    def predict(
        self, slices: Sequence[Slice], progress: Progress = silent, runner: BlockRunner | None = None
    ) -> list[ScoredPairs]:
        """Score the candidates of every open solution."""
        nothing = [Candidates.without_evidence(Pairs())] * len(slices)
        return self.update(slices, nothing, [part.open for part in slices], progress, runner)

    @single_threaded()
    def update(
        self,
        slices: Sequence[Slice],
        earlier: Sequence[Candidates],
        fresh: Sequence[np.ndarray],
        progress: Progress = silent,
        runner: BlockRunner | None = None,
    ) -> list[ScoredPairs]:
        """Score the solutions of the masks `fresh`, and decode them with the `earlier` candidates of the others."""
        fresh = [new & part.open for part, new in zip(slices, fresh, strict=True)]
        standing = [self._standing(*each) for each in zip(slices, earlier, fresh, strict=True)]
        scored, only = standing, dict[int, Block]()
        for done in range(PASSES):
            owned = [
                (at, block)
                for at, each in enumerate(scored)
                for block in ([only[at].with_steps(each)] if at in only else cut(each, fresh[at], self.window))
            ]
            only = {at: block for at, block in owned if block.is_only}
            blocks, found = [block for _, block in owned], [[each.candidates] for each in standing]
            progress("apply", done * len(blocks), PASSES * len(blocks))
            for count, (number, candidates) in enumerate(self._compared(blocks, runner), start=1):
                found[owned[number][0]].append(candidates)
                progress("apply", done * len(blocks) + count, PASSES * len(blocks))
            scored = [replace(each, candidates=Candidates.join(some)) for each, some in zip(scored, found, strict=True)]
        self._kept.clear()
        return scored

    @single_threaded()
    def compare(self, block: Block) -> Candidates:
        """Retrieve and score a block's candidates. This is pure: it gives the same in any process."""
        comparer, model = self.comparer(block.part, block.asked, keep=block.is_only)
        compared, priors = comparer.compare(self.association, block.steps, Pairs()), model.priors.sharpened()
        own = comparer.texts.solution_features(block.part.solutions, model.sample.unlinked)
        evidence = priors.weigh(compared, priors.no_problem(own))
        pairs = Pairs(block.solutions[compared.pairs.solutions], block.problems[compared.pairs.problems])
        return Candidates(pairs, compared.relations, evidence)[evidence.contenders(compared)]

    def comparer(self, part: Slice, asked: np.ndarray, *, keep: bool = True) -> tuple[Comparer, TenantModel]:
        told = (part.solutions.hours, part.problems.hours, asked, part.known.keys, part.rejected.keys)
        key = (*part.solutions.texts, *part.problems.texts, *(each.tobytes() for each in told))
        if (kept := self._kept.pop(part.tenant, None)) and kept.key == key:
            self._kept[part.tenant] = kept
            return kept.comparer, self.tenants.get(part.tenant, kept.model)
        del kept
        solutions, problems = self.featurizer.transform(part.solutions), self.featurizer.transform(part.problems)
        if (model := self.tenants.get(part.tenant)) is None:
            roles = part.solutions.roles
            sample = ReferenceSample.draw(solutions, problems, roles, 0.1 + 0.9 * roles[:, ROUTINE])
            model = TenantModel(sample, FunclocCounts.of(part.solutions.paths), self._priors(part.tenant))
        texts = TextComparer(solutions, problems, model.sample)
        comparer = Comparer(part, texts, model.counts, self.window, asked)
        if keep and len(key) + sum(len(each.key) for each in list(self._kept.values())) <= KEPT_RECORDS:
            self._kept[part.tenant] = _KeptComparer(key, comparer, model)
        return comparer, model

    def _compared(self, blocks: list[Block], runner: BlockRunner | None) -> Iterator[tuple[int, Candidates]]:
        def run(numbers: np.ndarray) -> Iterator[tuple[int, Candidates]]:
            chosen = [blocks[number] for number in numbers]
            results = runner(chosen) if runner else in_threads(self.compare, enumerate(chosen))
            return ((numbers[at], candidates) for at, candidates in results)

        sizes = np.array([len(block.solutions) + len(block.problems) for block in blocks])
        with alone():
            tiny = list(run(np.flatnonzero(sizes <= TINY)))
        return chain(tiny, run(np.flatnonzero(sizes > TINY)))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": {}}

    def _priors(self, tenant: str) -> LinkPriors:
        if tenant in self.tenants:
            return self.tenants[tenant].priors
        return LinkPriors.mean([shipped_priors(), *(each.priors for each in self.tenants.values())])

    def _standing(self, part: Slice, earlier: Candidates, fresh: np.ndarray) -> ScoredPairs:
        kept = earlier[(part.open & ~fresh)[earlier.pairs.solutions] & ~earlier.pairs.among(part.rejected)]
        return ScoredPairs(
            part, Candidates.join([kept, Candidates.without_evidence(part.known)]), self._priors(part.tenant)
        )


class _KeptComparer(NamedTuple):
    key: tuple[object, ...]
    """What it was made from: a text for each record, and a few arrays."""
    comparer: Comparer
    model: TenantModel


class TenantFit:
    """One tenant's share of a fit, from round to round."""

    def __init__(self, comparer: Comparer, model: TenantModel) -> None:
        self.comparer, self.model, self._decoys = comparer, model, comparer.generator.decoys()
        self.pairs, self.probabilities = comparer.part.known, np.ones(len(comparer.part.known))
        self._compared: Comparisons | None = None

    @property
    def collapsed(self) -> bool:
        sides = self.comparer.part.open.sum(), len(self.comparer.part.problems)
        return bool(min(sides) >= MIN_SOLUTIONS and self.probabilities.sum() < COLLAPSED * min(sides))

    def observe(self, association: Association | None) -> Observations:
        """Return the comparisons and the solution features for one round of the fit, without the chains.

        Similar steps would reinforce each other, and the fit would learn their mistakes.
        """
        if association or self._compared is None:
            self._compared = self.comparer.compare(association, Pairs(), self._decoys)
        own = self.comparer.texts.solution_features(self.comparer.part.solutions, self.model.sample.unlinked)
        return Observations(self.comparer.part, self._compared, own)

    def advance(self, association: Association | None) -> None:
        self.accept(*converge(self.observe(association), shipped_priors(), self.model.priors))

    def recover(self) -> None:
        """Fit again, from a start that presumes nothing of delays and wording, and trusts similar texts more."""
        priors = shipped_priors()
        steeper = np.where(np.isin(PAIR_FEATURES, ("meaning", "spelling", "words", "tags")), 0.2, 0)
        start = replace(
            priors,
            hazards=np.full_like(priors.hazards, 0.01),
            pair_weights=priors.pair_weights + steeper,
            solution_weights=0 * priors.solution_weights,
        )
        start.hazards[REPORTED] = 0.15
        fitted, pairs, probabilities = converge(self.observe(None), priors, start)
        if probabilities.sum() > self.probabilities.sum():
            self.accept(fitted, pairs, probabilities)

    def accept(self, priors: LinkPriors, pairs: Pairs, probabilities: np.ndarray) -> None:
        self.pairs, self.probabilities, count = pairs, probabilities, len(self.comparer.part.solutions)
        unlinked = 1 - np.bincount(pairs.solutions, probabilities, count).clip(max=1)
        sample = replace(self.model.sample, unlinked=unlinked[evenly(count)])
        self.model = replace(self.model, priors=priors, sample=sample)


def _fit_association(fits: list[TenantFit]) -> Association:
    texts = [each.comparer.texts for each in fits]
    summaries = [
        each.model.sample.summaries(own.solutions, own.problems) for each, own in zip(fits, texts, strict=True)
    ]
    starts = np.cumsum([(0, 0), *((len(left), len(right)) for left, right in summaries)], axis=0)
    pairs = Pairs(
        np.concatenate([each.pairs.solutions + start for each, start in zip(fits, starts[:-1, 0], strict=True)]),
        np.concatenate([each.pairs.problems + start for each, start in zip(fits, starts[:-1, 1], strict=True)]),
    )
    solutions, problems = (np.concatenate(side) for side in zip(*summaries, strict=True))
    hours = np.concatenate([own.solutions.hours for own in texts])
    return Association.fit(solutions, problems, hours, pairs, np.concatenate([each.probabilities for each in fits]))
