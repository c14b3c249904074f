"""A preview: estimates from a sample alone, with no verification pass."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.analysis import itemsets
from toivonen_sql.baskets.dataset import Dataset, ReadRequest
from toivonen_sql.baskets.hash_sampling import BottomKSampler
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.errors import ExplosionError, OptionError
from toivonen_sql.export import formatting
from toivonen_sql.mining.pipeline import mine_dataset
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.options import ItemsetConstraints, SamplingOptions, to_float
from toivonen_sql.reading.datasets import read_dataset
from toivonen_sql.sources import Source
from toivonen_sql.utilities.arrow_arrays import Table, build_string_scalar

_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 20_000, 500_000
# Within those bounds, the sample gives an itemset at `min_support` this expected count.
_EXPECTED_COUNT = 60
_SUPPORT_GRID = (
    0.9,
    0.8,
    0.7,
    0.6,
    0.4,
    0.3,
    *(digit / 10**power for power in range(1, 7) for digit in (5, 2, 1)),
)
# Without `min_support`, the grid ends at this many itemsets, or at this count in the sample.
_GRID_ITEMSET_COUNT, _GRID_MIN_COUNT = 10_000, 10
_ESTIMATE_METADATA = {"estimate": "From a sample, and not exact."}


@dataclass(frozen=True, repr=False)
class Preview:
    """Estimates from a sample. For the exact result, call `mine`."""

    supports: Table = field(doc="min_support, and the estimated number of itemsets that reach it.")
    itemsets: Table | None = field(
        doc="With `min_support`: items, length, the estimated support, and its 95% interval from low to high."
    )
    sample_baskets: int = field(doc="The number of baskets in the sample.")
    estimated_baskets: int = field(doc="The estimated number of baskets in the source.")
    labels: Mapping[Any, str] = field(default_factory=dict, doc="The label of each item.")
    min_count: int | None = field(
        default=None,
        doc="Under `by`, `supports` assumes this count, without which small segments would exceed "
        "`max_itemsets`.",
    )

    @property
    def summary(self) -> str:
        """The size of the sample, and any assumed `min_count`."""
        assumption = (
            f"It assumes min_count={self.min_count}, which small segments need. " if self.min_count else ""
        )
        return (
            f"ESTIMATE from a sample of {self.sample_baskets:,} of about {self.estimated_baskets:,} baskets. "
            f"{assumption}For the exact result, run mine."
        )

    @staticmethod
    def add_basis_column(table: pa.Table) -> pa.Table:
        """Return `table` with a column that identifies it as an estimate in an exported file."""
        return table.append_column("basis", pa.repeat(build_string_scalar("estimate"), len(table)))

    def __repr__(self) -> str:
        return f"{self.summary}\n{formatting.format_text(self.supports, {}, len(self.supports))}"

    def _repr_html_(self) -> str:
        return formatting.format_html(self.supports, {}, self.summary, len(self.supports))


def estimate_itemsets(
    session: Session,
    source: Source,
    options: Mapping[str, Any],
    constraints: ItemsetConstraints,
    seed: int,
) -> Preview:
    min_support = to_float(constraints.min_support or 0)
    sample_size = min(_MAX_SAMPLE_SIZE, max(_MIN_SAMPLE_SIZE, _EXPECTED_COUNT / (min_support or 1)))
    sampler = BottomKSampler(session, int(sample_size), seed)
    sample = read_dataset(session, source, options, ReadRequest(select_rows=sampler.select_rows))
    input_options = sample.metadata.input_options
    basket_count, is_complete = sum(sample.baskets.segment_sizes), sampler.fraction == 1
    if not is_complete and 0 < min_support * basket_count < 1:
        raise OptionError(
            f"`min_support` ({min_support}) is less than one of the {basket_count:,} sampled baskets, so the "
            "sample cannot estimate it. Increase `min_support`, or omit it.",
            "min_support",
        )

    if min_support:
        min_count, data = 1, _mine_sample(session, sample, constraints)
    else:
        min_count = 2 if is_complete and not input_options.by else _GRID_MIN_COUNT
        data = _mine_support_grid(session, sample, replace(constraints, min_count=min_count))
    support_grid = [
        support for support in {*_SUPPORT_GRID, min_support} if support >= min_support and support
    ]
    supports = session.fetch_table(
        "preview/itemset_counts_by_support",
        itemsets=data.itemsets,
        segments=data.dictionary.segment_rows,
        support_grid=support_grid,
        min_count=min_count,
    )
    return Preview(
        supports=supports.replace_schema_metadata(_ESTIMATE_METADATA),
        itemsets=_estimate_supports(session, data, sampler.fraction) if min_support else None,
        sample_baskets=basket_count,
        estimated_baskets=round(basket_count / sampler.fraction),
        labels=itemsets.get_labels(data),
        min_count=round(min_count / sampler.fraction) if input_options.by and not min_support else None,
    )


def _estimate_supports(session: Session, data: ResultData, sample_fraction: float) -> pa.Table:
    estimates = session.fetch_table(
        "preview/support_intervals",
        itemsets=data.itemset_rows,
        segments=data.dictionary.segment_rows,
        sample_fraction=sample_fraction,
    )
    estimates = estimates.set_column(1, "items", data.decode_items(estimates["items"]))
    return data.prepend_segment_keys(estimates).replace_schema_metadata(_ESTIMATE_METADATA)


def _mine_sample(
    session: Session, sample: Dataset[BasketStore], constraints: ItemsetConstraints
) -> ResultData:
    return mine_dataset(session, sample, constraints, SamplingOptions(sample_fraction=1))


def _mine_support_grid(
    session: Session, sample: Dataset[BasketStore], constraints: ItemsetConstraints
) -> ResultData:
    """Mine down to the support at which there are about _GRID_ITEMSET_COUNT itemsets."""
    constraints = replace(constraints, max_itemsets=20 * _GRID_ITEMSET_COUNT)
    with suppress(ExplosionError):
        return _mine_sample(session, sample, replace(constraints, top_k=_GRID_ITEMSET_COUNT))
    # Too many itemsets are tied at that rank, so the grid ends at the last support above theirs.
    data = _mine_sample(session, sample, replace(constraints, min_support=1))
    with suppress(ExplosionError):
        for support in sorted(_SUPPORT_GRID, reverse=True):
            data = _mine_sample(session, sample, replace(constraints, min_support=support))
    return data
