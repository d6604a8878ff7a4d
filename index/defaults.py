"""The pretrained models that are used unless others are given. Both read German and English."""

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CROSS_ENCODER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
MODELS = (ENCODER, CROSS_ENCODER)
