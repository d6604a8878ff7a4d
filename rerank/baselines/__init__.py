"""The published models that PR-CDLM is compared with. `rerank.models.architectures` loads one when it is asked for."""
