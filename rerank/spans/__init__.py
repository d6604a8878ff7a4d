"""The joint span model of Fang, Baldwin and Verspoor (2022): mentions, coreference and typed bridging."""
