"""The options of `find_subgroups`."""

from dataclasses import dataclass, field

from toivonen_sql.errors import OptionError
from toivonen_sql.options import normalize_integers


@dataclass(frozen=True, kw_only=True)
class SubgroupOptions:
    target: str = field(default="", doc="The SQL condition to explain, such as status >= 500.")
    max_length: int = field(default=3, doc="The maximum number of conditions in a subgroup.")
    top: int = field(default=10, doc="The maximum number of subgroups.")

    def __post_init__(self) -> None:
        if not (isinstance(self.target, str) and self.target.strip()):
            raise OptionError(
                f'`target` must be a SQL condition such as "status >= 500", got {self.target!r:.80}.',
                "target",
            )
        normalize_integers(self, "max_length", "top")
