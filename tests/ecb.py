"""Small corpora in the layout of ECB+."""

import json

import numpy as np

from tests.builders import FAULTS, FILLERS, FIXES


def write_part(folder, part, documents):
    """A document is a list of sentences, whose words are written "word" or "word/chain". Chains "ACT…" are events."""
    lines, events = [], []
    for name, sentences in enumerate(documents):
        for number, sentence in enumerate(sentences):
            for at, word in enumerate(sentence.split()):
                token, _, chain = word.partition("/")
                lines.append(f"d{name}\t{2 * number}\t{at}\t{token}\t{chain or '-'}")
                if "ACT" in chain:
                    events.append(
                        {"doc_id": f"d{name}", "sent_id": 2 * number, "tokens_number": [at], "coref_chain": chain}
                    )
            lines.append("")
    files = folder / f"ECB_{part.title()}_corpus.txt", folder / f"ECB_{part.title()}_Event_gold_mentions.json"
    files[0].write_text("\n".join(lines))
    files[1].write_text("[\n" + ",\n".join(map(json.dumps, events)) + "\n]")
    return files


def planted_corpus(folder, *, signal=True):
    """Each document has a fault and then, in any order, its fix and another. The fix of its kind is the same event.

    So neither a lemma nor a position tells. Without the signal, the same texts have their chains drawn by lot.
    """
    rng = np.random.default_rng(0)

    def document():
        kind, order, lot = rng.integers(2), rng.permutation(2), rng.integers(2)
        words = [f"{FAULTS[kind]}/ACT{kind if signal else lot}", *(f"{FIXES[each]}/ACT{each}" for each in order)]
        return [f"{rng.choice(FILLERS)} {word}" for word in words]

    for part, size in {"train": 160, "dev": 16, "test": 40}.items():
        write_part(folder, part, [document() for _ in range(size)])
    return folder
