"""What each entry of a log is: a problem, a solution, information, or a problem and its fix in one."""

from recommender.entries.preparation import prepare

__all__ = ["prepare"]
