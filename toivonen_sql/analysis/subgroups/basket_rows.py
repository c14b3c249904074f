"""Stores baskets with whether each meets the target. Their conditions are their items."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.analysis.subgroups.conditions import ITEM_CODES, ROWS_TABLE, Condition, EncodedRows
from toivonen_sql.baskets.basket_table import create_basket_table
from toivonen_sql.baskets.columns import ITEM_IDS
from toivonen_sql.baskets.dataset import ReadRequest
from toivonen_sql.baskets.store import LocalBasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, OptionError
from toivonen_sql.mining.result_data import ItemDecoder
from toivonen_sql.reading.datasets import read_dataset
from toivonen_sql.sources import Source
from toivonen_sql.utilities.arrow_arrays import combine_chunks

SPARK_MESSAGE = "find_subgroups does not run on Spark. Write the rows as Parquet files, and pass their path."


def encode_baskets(
    session: Session, source: Source, options: Mapping[str, Any], target: str, *, is_stored: bool
) -> EncodedRows:
    """Create ROWS_TABLE from the baskets of `source`. With `is_stored`, it is a Baskets or a saved one."""
    # As an attribute, the target is checked to be the same in all rows of a basket.
    option, expression = "by" if is_stored else "attributes", f"(({target}\n) IS TRUE)"
    request = ReadRequest(keep_ids=not is_stored)
    with _translate_target_errors(option):
        dataset = read_dataset(session, source, {**options, option: [f"{expression} AS __target"]}, request)
    if not isinstance(store := dataset.baskets, LocalBasketStore):
        raise InputError(SPARK_MESSAGE, "source")
    dictionary = dataset.metadata.dictionary
    decoder = ItemDecoder(dictionary=dictionary, input_options=dataset.metadata.input_options)
    if not sum(store.segment_sizes):
        return EncodedRows([], [], decoder)

    def convert_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        is_target = (
            combine_chunks(dictionary.segments["by_0"]).take(batch["segment"])
            if is_stored
            else batch["attribute_0"]
        )
        return pa.record_batch({ITEM_CODES: batch[ITEM_IDS], "is_target": is_target})

    create_basket_table(session, store.map_batches(convert_batch), ROWS_TABLE)
    conditions = [Condition(ITEM_CODES, item, item) for item in range(len(dictionary.items))]
    return EncodedRows([ITEM_CODES], conditions, decoder)


@contextmanager
def _translate_target_errors(option: str) -> Iterator[None]:
    """Name `target` in an error about `option`, through which it is evaluated."""
    try:
        yield
    except (InputError, OptionError) as error:
        if option not in error.parameters:
            raise
        problem = re.sub(r"^.* AS __target['\"]\. As an expression, ", "", error.problem)
        problem = problem.replace(f"`{option}`", "`target`").replace(" in '__target'", "")
        problem = problem.partition(" If those are two baskets")[0]
        raise type(error)(problem, "target", *error.parameters, remedies=error.remedies) from error
