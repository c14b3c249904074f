"""Saves a result as one DuckDB file, and loads it. docs/sql.md describes the tables."""

from dataclasses import asdict
from pathlib import Path
from typing import Any
lazy import json

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.baskets.item_dictionary import ItemDictionary
from toivonen_sql.database.failures import reraise_system_failure
from toivonen_sql.database.files import is_database, validate_format_version
from toivonen_sql.database.session import Session, open_session
from toivonen_sql.database.templates import render_sql
from toivonen_sql.errors import InputError, OutputError, summarize_error
from toivonen_sql.export.database_file import create_database_file
from toivonen_sql.export.destination import InputFiles, PathLike, to_path
from toivonen_sql.export.exact_values import convert_for_duckdb_1, restore_type
from toivonen_sql.mining.matching import MATCH_COLUMNS
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.mining.statistics import Report
from toivonen_sql.options import ItemsetConstraints, ResourceOptions, build_options
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.utilities.arrow_arrays import add_row_index, combine_chunks, map_list_values

# Format 2 added the table item_values, the checksum, and the settings that format 1 readers would ignore.
# Format 3 added the columns customer_count and matched_values of itemsets.
FORMAT_VERSION = 3
_TABLE_NAMES = {"toivonen", "items", "segments", "itemsets", "other_candidates", "hierarchy", "item_values"}


def save_result(data: ResultData, path: PathLike, inputs: InputFiles, *, replace: bool) -> None:
    target, dictionary = to_path(path), data.dictionary
    if is_database(target) and not is_saved_result(target):
        raise OutputError(
            f"{target} is a database with other tables. Choose another file name, or use to_tables."
        )
    # DuckDB has fewer types than Arrow, so the exact types are stored beside the tables.
    segment_fields = dictionary.segments.rename_columns({"basket_count": "baskets"}).schema
    arrow_types = pa.schema([dictionary.items.field("value"), *segment_fields])
    items, segments = (
        pa.Table.from_arrays([*map(convert_for_duckdb_1, table.columns)], table.column_names)
        for table in (dictionary.items, dictionary.segments)
    )
    item_lists = map_list_values(combine_chunks(data.itemsets["items"]), combine_chunks(items["value"]))
    with (
        open_session(data.resources) as session,
        create_database_file(session, target, inputs, replace=replace),
    ):
        session.execute_template(
            "storage/create_saved_result",
            items=add_row_index(items, "item"),
            segments=add_row_index(segments, "segment"),
            itemsets=data.itemset_rows.append_column("item_list", item_lists),
            match_columns=[name for name in MATCH_COLUMNS if name in data.itemsets.column_names],
            other_candidates=data.other_candidates,
        )
        if dictionary.hierarchy is not None:
            hierarchy = dictionary.hierarchy.select(["product", "level", "level_name", "name"])
            session.import_table("saved.hierarchy", hierarchy, append=True)
        if dictionary.item_values is not None:
            item_values = dictionary.item_values.select(["segment", "item", "total_value", "mean_value"])
            session.import_table("saved.item_values", item_values, append=True)
        session.execute_template(
            "storage/insert_metadata",
            table="toivonen",
            format=FORMAT_VERSION,
            settings=json.dumps(
                asdict(data.input_options) | asdict(data.constraints), default=_to_json_value
            ),
            report=json.dumps(asdict(data.statistics), default=_to_json_value),
            arrow_types=arrow_types.serialize().to_pybytes(),
        )
        session.execute_template("storage/finish_saved_result", checksum_query=render_sql("storage/checksum"))


def load_result(path: PathLike, resources: ResourceOptions) -> ResultData:
    file = to_path(path)
    if not file.is_file():
        raise InputError(f"The file {file} does not exist. A relative path starts at {Path.cwd()}.")
    with open_session(resources) as session:
        try:
            if not is_database(file) or "toivonen" not in _attach_database(session, file):
                raise InputError(f"{file} is not a saved result. Create one with `save`.", "save")
            [metadata] = session.export_table("saved.toivonen").to_pylist()
            validate_format_version(file, metadata["format"], FORMAT_VERSION)
            if not _is_unmodified(session, metadata):
                raise InputError(f"{file} was modified after it was saved. Mine and save the result again.")
            return _read_result(session, metadata)
        except (duckdb.Error, pa.ArrowException, ValueError, TypeError, LookupError) as error:
            reraise_system_failure(error)
            raise InputError(
                f"{file} is damaged or in use ({summarize_error(error)}). Close it, or save the result again."
            ) from error


def is_saved_result(path: PathLike) -> bool:
    """Return whether the file `path` contains a saved result and nothing else."""
    if not is_database(file := to_path(path)):
        return False
    with open_session() as session:
        try:
            return {"toivonen"} <= _attach_database(session, file) <= _TABLE_NAMES
        except duckdb.Error:
            return False


def _attach_database(session: Session, file: Path) -> set[str]:
    """Attach `file` as the database `saved`, and return the names of its tables and views."""
    return {name for (name,) in session.fetch_rows("storage/attach_saved_result", path=str(file.absolute()))}


def _is_unmodified(session: Session, metadata: dict[str, Any]) -> bool:
    if metadata["format"] == 1:
        report = json.loads(metadata["report"])
        counts = {"item_count": report["items"], "basket_count": report["baskets"]}
        return bool(session.fetch_scalar("storage/has_consistent_ids", **counts))
    return bool(session.fetch_scalar("storage/checksum") == metadata["checksum"])


def _read_result(session: Session, metadata: dict[str, Any]) -> ResultData:
    settings = json.loads(metadata["settings"])
    input_options = build_options(InputOptions, settings)
    item_field, *segment_fields = pa.ipc.read_schema(pa.py_buffer(metadata["arrow_types"]))

    items = _read_table(session, "items", "item_id").select(["item", "label"])
    segments = _read_table(session, "segments", "segment_id").drop_columns("segment_id")
    hierarchy = _read_table(session, "hierarchy", "product, level")
    if metadata["format"] == 1:
        hierarchy = session.fetch_table(
            "storage/format_1_hierarchy", item_column=input_options.item or "item"
        )
    item_values = _read_table(session, "item_values", "ALL") if input_options.value else None
    dictionary = ItemDictionary(
        items=items.set_column(0, "value", restore_type(items["item"], item_field.type)),
        segments=pa.table(
            {field.name: restore_type(segments[field.name], field.type) for field in segment_fields}
        ).rename_columns({"baskets": "basket_count"}),
        hierarchy=hierarchy if len(hierarchy) else None,
        ignore_case=input_options.ignore_case,
        item_values=item_values
        if item_values is None
        else item_values.rename_columns({"segment_id": "segment", "item_id": "item"}),
    )
    return ResultData(
        dictionary=dictionary,
        itemsets=session.fetch_table("storage/saved_itemsets"),
        other_candidates=_read_table(session, "other_candidates", "rowid").rename_columns(
            {"segment_id": "segment", "item_ids": "items"}
        ),
        input_options=input_options,
        constraints=build_options(ItemsetConstraints, settings),
        statistics=Report(**json.loads(metadata["report"])),
        resources=session.resources,
    )


def _read_table(session: Session, table: str, sort_key: str) -> pa.Table:
    return session.fetch_table("storage/saved_rows", table=table, sort_key=sort_key)


def _to_json_value(value: Any) -> Any:
    """Convert NumPy values and decimals to JSON numbers, and any other value to text."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return float(value) if hasattr(value, "as_integer_ratio") else str(value)
