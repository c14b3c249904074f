"""The columns of the table `baskets`, and of the batches that become its rows."""

from collections.abc import Iterable

from toivonen_sql.sources.input_options import InputOptions

# One element per occurrence of an item. `item_values` exists under the `value` option.
RAW_VALUE_IDS, ITEM_VALUES = LIST_COLUMNS = ("raw_value_ids", "item_values")
# What takes the place of `raw_value_ids` once the item dictionary is applied.
ITEM_IDS = "item_ids"
# Under the `customer` option, that column is the first attribute.
CUSTOMER = "attribute_0"


def list_key_columns(column_names: Iterable[str]) -> list[str]:
    """Return the columns that together identify a basket."""
    return [name for name in column_names if name.startswith(("basket_", "by_"))]


def list_scalar_columns(column_names: Iterable[str]) -> list[str]:
    return [name for name in column_names if name not in LIST_COLUMNS]


def get_source_names(input_options: InputOptions) -> dict[str, str]:
    """Return the source's name for each id, segment and attribute column. A basket's number is `basket`."""
    groups = {
        "basket": input_options.basket or ["basket"],
        "by": input_options.by,
        "attribute": input_options.attributes,
    }
    return {f"{role}_{index}": name for role, names in groups.items() for index, name in enumerate(names)}
