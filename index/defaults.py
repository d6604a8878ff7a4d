"""The pretrained models that are used unless others are given. Both read German and English."""

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CROSS_ENCODER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
MODELS = (ENCODER, CROSS_ENCODER)
REVISIONS = {
    ENCODER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    CROSS_ENCODER: "1427fd652930e4ba29e8149678df786c240d8825",
}
"""A store can be searched only with the encoder that embedded it, so a change on the hub must not reach it."""
