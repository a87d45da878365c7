import fastavro
from hypothesis import given
from hypothesis import strategies as st

from wristsleep.io.devices.avro import read_records
from wristsleep.io.tables.sources import Source

TYPES = {
    "longs": {"type": "array", "items": "long"},
    "doubles": {"type": "array", "items": "double"},
    "maybe": ["null", "int"],
    "inner": {"type": "record", "name": "Inner", "fields": [{"name": "on", "type": "boolean"}]},
    "again": {"type": "array", "items": "Inner"},
    "lookup": {"type": "map", "values": "bytes"},
    "last": "long",
}
longs = st.integers(-(2**63), 2**63 - 1)
inner = st.fixed_dictionaries({"on": st.booleans()})
records = st.fixed_dictionaries(
    {
        "longs": st.lists(longs),
        "doubles": st.lists(st.floats(allow_nan=False)),
        "maybe": st.none() | st.integers(-(2**31), 2**31 - 1),
        "inner": inner,
        "again": st.lists(inner),
        "lookup": st.dictionaries(st.text("ab"), st.binary()),
        "last": longs,
    }
)


@given(st.lists(records, max_size=3))
def test_whatever_fastavro_writes_is_read_back(tmp_path_factory, written):
    path = tmp_path_factory.mktemp("avro") / "records.avro"
    fields = [{"name": name, "type": kind} for name, kind in TYPES.items()]
    with path.open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "a.Outer", "fields": fields}, written)
    for found, expected in zip(read_records(Source(path)), written, strict=True):
        found["longs"], found["doubles"] = found["longs"].tolist(), found["doubles"].tolist()
        found["lookup"] = {key.decode(): value for key, value in found["lookup"].items()}
        assert found == expected
