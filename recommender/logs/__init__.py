"""Reading logs from the files that plants have, and writing them back with their links."""

from recommender.logs.log import Log
from recommender.logs.output import changes, with_links
from recommender.logs.preview import describe
from recommender.logs.profile import Profile
from recommender.logs.read import read_log
from recommender.logs.write import Output, check_output, input_files, write_table

__all__ = [
    "Log",
    "Output",
    "Profile",
    "changes",
    "check_output",
    "describe",
    "input_files",
    "read_log",
    "with_links",
    "write_table",
]
