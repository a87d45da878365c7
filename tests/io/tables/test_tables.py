import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.results.outputs import write_csv
from wristsleep.io.tables.reader import open_table, read_table

CLEAN = "recording,subject,dose,site\nn1,007,1234.5,Genève\nn2,NA,-0.25,Oslo\n"
EXPECTED = {
    "recording": ["n1", "n2"],
    "subject": ["007", "NA"],
    "dose": [1234.5, -0.25],
    "site": ["Genève", "Oslo"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": CLEAN.encode(),
    "gzipped": gzip.compress(CLEAN.encode()),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "decimal commas": EUROPEAN.encode(),
    "thousands points": EUROPEAN.replace("1234", "1.234").encode(),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').encode(),
    "minus sign": CLEAN.replace("-", "−").encode(),
    "capitals": CLEAN.replace("recording,subject", "RECORDING,Subject ID").encode(),
    "title": ("My study, 2024,,\nSubject,all\n\n" + CLEAN).encode(),
    "sep line": ("sep=;\n" + EUROPEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n").encode(),
    "spaces": CLEAN.replace(",", ", ").encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").replace("site,", "site").encode(),
    "header twice": CLEAN.replace("n2", "recording,subject,dose,site\nn2").encode(),
    "comment": CLEAN.replace("n2", "# checked\nn2").encode(),
    "units row": CLEAN.replace("site\n", "site\n,,[mg],\n").encode(),
    "decomposed accents": CLEAN.replace("è", "e\u0300").encode(),
    "no final line end": CLEAN.strip().encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadingSettings(**settings))

    return read


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(read, way):
    assert read(SAVED_AS[way]).to_dict("list") == EXPECTED


def test_parquet_and_data_frames_read_like_text(read):
    frame, file = pd.DataFrame(EXPECTED), io.BytesIO()
    frame.to_parquet(file)
    assert read(file.getvalue()).to_dict("list") == EXPECTED
    assert read_table(frame.set_index("recording")).to_dict("list") == EXPECTED


def test_a_legacy_encoding_is_asked_for_and_never_guessed(read):
    with pytest.raises(WristsleepError, match="--encoding cp1252"):
        read(CLEAN.encode("cp1252"))
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").to_dict("list") == EXPECTED


def test_a_short_row_is_padded_and_a_long_one_is_refused_by_line(read):
    assert np.isnan(read("recording,age\na,1\nb\nc,3\n")["age"][1])
    with pytest.raises(WristsleepError, match="line 3: 3 cells under a header of 2"):
        read("recording,age\na,1\nb,2,5\nc,3\nd,4\n")


def test_an_unclosed_quote_does_not_swallow_the_rows_below(read):
    with pytest.raises(WristsleepError, match="quotes need closing"):
        read('recording,site\na,"Oslo\nb,Bern\n')


def test_cells_guarded_against_spreadsheets_come_back_as_they_were(tmp_path):
    frame = pd.DataFrame({"recording": ["=1+1", "'=x", "-a", "@b"], "+note": list("abcd")})
    write_csv(tmp_path / "out.csv", frame)
    assert read_table(tmp_path / "out.csv").to_dict("list") == frame.to_dict("list")


def test_a_table_of_many_blocks_agrees_with_pandas(tmp_path):
    random = np.random.default_rng(0)
    notes = random.choice(["plain", "a, b", "two\nlines"], 120_000)
    frame = pd.DataFrame({"value": random.normal(size=len(notes)), "note": notes})
    frame.to_csv(tmp_path / "long.csv", index=False)
    assert read_table(tmp_path / "long.csv").to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"recording,age\n", "no rows"),
        (b"age,age\n1,2\n", "two columns 'age'"),
        (gzip.compress(CLEAN.encode() * 50)[:-20], "cannot be read"),
        (b"PAR1 and nothing more", "damaged Parquet"),
        (b"x" * 3 * limits.MAX_LINE_CHARACTERS, "line over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(WristsleepError, match=cause):
        read(content)


def test_a_fault_far_down_a_long_table_is_placed_on_its_line(read):
    with pytest.raises(WristsleepError, match="line 300002: 3 cells"):
        read("time,ppg\n" + "".join(f"{row}.25,7\n" for row in range(300_000)) + "1,2,3\n")


def test_a_gzip_bomb_is_refused_part_way(read, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE_BYTES", 2**20)
    with pytest.raises(WristsleepError, match="expands past the limit"):
        read(gzip.compress(b"time,ppg\n" + b"1,1\n" * 2**21))


@pytest.mark.parametrize("cycle", [1, 400])
def test_rows_that_repeat_for_megabytes_are_refused_in_the_first_few(tmp_path, cycle):
    rows = b"".join(b"17000%05d.25,0.01,-0.6,0.8\n" % row for row in range(cycle))
    path = tmp_path / "log.csv.gz"
    path.write_bytes(gzip.compress(b"time,x,y,z\n" + rows * (400_000 // cycle), 1))
    batches = []
    with pytest.raises(WristsleepError, match="repeats the same rows"):
        batches.extend(open_table(path, ReadingSettings(), ["time"]).batches(["time"]))
    assert len(batches) <= 3


def test_utf_16_without_a_byte_order_mark_is_read_once_it_is_named(read):
    with pytest.raises(WristsleepError, match="--encoding utf-16-le"):
        read(CLEAN.encode("utf-16-le"))
    assert read(CLEAN.encode("utf-16-le"), encoding="utf-16-le").to_dict("list") == EXPECTED
    assert read(CLEAN.encode("utf-16"), encoding="cp1252").to_dict("list") == EXPECTED


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_workbook_reads_like_its_csv_beside_a_title_and_notes(tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"Notes": ["Checked in May"]}).to_excel(writer, sheet_name="a", index=False)
        pd.DataFrame({"My study": []}).to_excel(writer, sheet_name="b", index=False)
        pd.DataFrame(EXPECTED).to_excel(writer, sheet_name="b", index=False, startrow=2)
    assert read_table(path, ReadingSettings(encoding="cp1252")).to_dict("list") == EXPECTED


def test_a_workbook_of_two_tables_or_a_damaged_one_is_refused(tmp_path):
    path = tmp_path / "table.xlsx"
    with pd.ExcelWriter(path) as writer:
        for name in ("May", "June"):
            pd.DataFrame(EXPECTED).to_excel(writer, sheet_name=name, index=False)
    with pytest.raises(WristsleepError, match="sheets 'May' and 'June'"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(WristsleepError, match="damaged or locked workbook"):
        read_table(path)


def test_a_stray_cell_far_out_in_a_sheet_is_refused_unread(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD900000"] = "time", 1
    book.save(tmp_path / "table.xlsx")
    with pytest.raises(WristsleepError, match="reaches to XFD900000"):
        read_table(tmp_path / "table.xlsx")
