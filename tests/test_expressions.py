"""Attributes, and SQL expressions in place of columns."""

import pyarrow as pa
import pytest

from toivonen_sql.database.session import open_session
from toivonen_sql.sources import Source
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.layouts import stream_basket_rows


@pytest.mark.parametrize(
    ("text", "layout"),
    [("Store,a,b\nx,1,0\ny,1,1\n", "onehot"), ("Store,item1,item2\nx,a,\ny,a,b\n", "lines")],
)
def test_attributes_are_not_items(tmp_path, text, layout):
    (path := tmp_path / "wide.csv").write_text(text)
    options = InputOptions(layout=layout, attributes="store")
    with open_session() as session:
        stream = stream_basket_rows(session, Source(source=path).open_reader(session, options), options)
        rows = pa.Table.from_batches(stream.batches).to_pylist()
    assert stream.input_options.attributes == ("Store",)
    assert [(row["attribute_0"], list(filter(None, row["items"]))) for row in rows] == [
        ("x", ["a"]),
        ("y", ["a", "b"]),
    ]
