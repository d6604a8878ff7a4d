"""The span model on RecipeRef: joint against separate, with and without transfer from ECB+, beside a rule.

    python benchmarks/anaphora.py RECIPEREF_DIR ECBPLUS_DIR --models DIR [--steps N] [--seed N] [--part dev]

Each model is kept in a folder under DIR, and is trained only if it is not there.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from recommender import options
from recommender.research.anaphora.corpus import read_corpus
from recommender.research.anaphora.documents import (
    BRIDGING,
    COREFERENCE,
    Document,
    Link,
    Links,
    Span,
    SpanRecipe,
    mentions_of,
)
from recommender.research.anaphora.evaluation import SpanScores, score
from recommender.research.anaphora.model import CARD_FILE, SpanModel
from recommender.research.anaphora.network import THRESHOLDS, WordEmbedder, decide
from recommender.research.anaphora.training import read_parts, train_spans

RULE_WIDTH = 4
RULE_SHARES = (0.2, 0.3, 0.4, 0.5)
RESAMPLES = 1000


class Rule:
    """A mention is a phrase that often was one in train. It corefers with the latest that ends in the same word.

    Failing that, if its last word often ended a bridging anaphor, it comes from every mention that is still unused.
    """

    def __init__(self, train: list[Document], share: float) -> None:
        seen, marked, heads, made = Counter(), Counter(), Counter(), Counter()
        for document in train:
            words, mentions = document.words, mentions_of(document.links)
            seen.update(tuple(words[at : at + n + 1]) for n in range(RULE_WIDTH) for at in range(len(words) - n))
            marked.update(tuple(words[start : end + 1]) for start, end in mentions)
            heads.update(words[span.end] for span in mentions)
            made.update(words[span.end] for span in {link.anaphor for link in document.links if link.kind == BRIDGING})
        self.phrases = {phrase for phrase, count in marked.items() if count >= share * seen[phrase]}
        self.products = {word for word, count in made.items() if count >= share * heads[word]}

    def predict(self, document: Document) -> Links:
        words, links, latest, unused = document.words, set(), {}, set()
        for span in self._mentions(words):
            if (head := words[span.end]) in latest:
                found = {Link(span, latest[head], COREFERENCE)}
            else:
                found = {Link(span, other, BRIDGING) for other in unused if head in self.products}
            links, latest[head], unused = links | found, span, (unused - mentions_of(found)) | {span}
        return frozenset(links)

    def _mentions(self, words: list[str]) -> list[Span]:
        spans = [Span(-1, -1)]
        for at in range(len(words)):
            ends = [end for end in range(at, len(words))[:RULE_WIDTH] if tuple(words[at : end + 1]) in self.phrases]
            if ends and at > spans[-1].end:
                spans.append(Span(at, max(ends)))
        return spans[1:]


def best_rule(train: list[Document], dev: list[Document]) -> Rule:
    def f1(rule: Rule) -> float:
        return score([document.links for document in dev], map(rule.predict, dev)).overall.relation.f1

    return max((Rule(train, share) for share in RULE_SHARES), key=f1)


def trained(
    folder: Path, corpus: Path, recipe: SpanRecipe, embedder: WordEmbedder, start: SpanModel | None
) -> SpanModel:
    if not (folder / CARD_FILE).exists():
        started = time.process_time()
        model = train_spans(*read_parts(corpus, None, recipe), embedder, recipe, start)
        folder.mkdir(parents=True, exist_ok=True)
        model.save(folder)
        seconds, card = time.process_time() - started, model.card
        print(
            f"{folder.name}: {card.steps} steps, {seconds:.0f} s of CPU, dev {100 * card.dev_f1:.1f}", file=sys.stderr
        )
    model = SpanModel.load(folder)
    model.check(embedder)
    return model


def interval(true: list[Links], found: list[Links]) -> str:
    """Of overall relation F1, at 95%, by resampling the documents."""
    counts = np.array([(2 * len(own & other), len(own) + len(other)) for own, other in zip(true, found, strict=True)])
    sums = counts[np.random.default_rng(0).integers(len(counts), size=(RESAMPLES, len(counts)))].sum(axis=1)
    return "{:.1f} to {:.1f}".format(*np.percentile(100 * sums[:, 0] / sums[:, 1], [2.5, 97.5]))


def joined(odds: list[list[Mapping[Link, float]]], thresholds: Sequence[float]) -> list[Links]:
    """For each document, the links of all its models."""
    return [frozenset().union(*map(decide, each, thresholds)) for each in odds]


def figures(scores: SpanScores) -> dict[str, str]:
    groups = {"Surface": scores.surface, "Atom": scores.atom, "Bridging": scores.bridging, "Overall": scores.overall}
    both = {name: f"{100 * each.anaphor.f1:.1f} / {100 * each.relation.f1:.1f}" for name, each in groups.items()}
    overall = scores.overall.relation
    shares = {"Relation P": overall.precision, "Relation R": overall.recall}
    return {"Mention": f"{100 * scores.mention.f1:.1f}", **both} | {k: f"{100 * v:.1f}" for k, v in shares.items()}


def table(rows: dict[str, dict[str, str]]) -> str:
    titles = list(next(iter(rows.values())))
    lines = [["F1 of anaphors / relations", *titles], ["---", *["---:"] * len(titles)]]
    lines += [[name, *row.values()] for name, row in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes", metavar="RECIPEREF_DIR", type=Path)
    parser.add_argument("news", metavar="ECBPLUS_DIR", type=Path)
    parser.add_argument("--models", metavar="DIR", type=Path, required=True)
    parser.add_argument("--encoder", metavar="NAME|DIR", default=options.SBERT)
    parser.add_argument("--steps", metavar="N", type=int, default=SpanRecipe.steps)
    parser.add_argument("--seed", metavar="N", type=int, default=SpanRecipe.seed)
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    given = parser.parse_args()

    embedder, documents = WordEmbedder.load(given.encoder), read_corpus(given.recipes, given.part)
    dev = read_corpus(given.recipes, "dev")
    embedder.embed = cache(embedder.embed)
    models = given.models / f"steps-{given.steps}-seed-{given.seed}"
    two_way = SpanRecipe("2-way", steps=given.steps, max_minutes=24 * 60, seed=given.seed)

    def row(recipe: SpanRecipe, found: list[Links], at_even_odds: list[Links] | None = None) -> dict[str, str]:
        true = [document.seen_as(recipe.setting).links for document in documents]
        untuned = f"{100 * score(true, at_even_odds).overall.relation.f1:.1f}" if at_even_odds else ""
        return figures(score(true, found)) | {"95% interval": interval(true, found), "At even odds": untuned}

    def measure(recipe: SpanRecipe, tasks: list[str], start: SpanModel | None = None) -> dict[str, str]:
        """Separate models get the thresholds that are best on dev for their joined links, as a joint model does."""
        folders = (models / f"{recipe.setting}-{task}{'-transfer' if start else ''}" for task in tasks)
        recipes = (replace(recipe, task=task) for task in tasks)
        some = [trained(at, given.recipes, how, embedder, start) for at, how in zip(folders, recipes, strict=True)]
        dev_odds, odds = ([[m.weigh(each, embedder) for m in some] for each in part] for part in (dev, documents))
        true = [document.seen_as(recipe.setting).links for document in dev]
        tried = product(THRESHOLDS, repeat=len(some))
        best = max(tried, key=lambda thresholds: score(true, joined(dev_odds, thresholds)).overall.relation.f1)
        return row(recipe, joined(odds, best), joined(odds, [0] * len(some)))

    rule = best_rule(*read_parts(given.recipes, None, two_way))
    news = trained(models / "ecbplus", given.news, two_way, embedder, None)
    rows = {
        "Rule": row(two_way, [rule.predict(document) for document in documents]),
        "Separate": measure(two_way, ["coreference", "bridging"]),
        "Joint": measure(two_way, ["joint"]),
        "Separate, from ECB+": measure(two_way, ["coreference", "bridging"], news),
        "Joint, from ECB+": measure(two_way, ["joint"], news),
        "Joint, 4-way": measure(replace(two_way, setting="4-way"), ["joint"]),
    }
    print(table(rows))


if __name__ == "__main__":
    main()
