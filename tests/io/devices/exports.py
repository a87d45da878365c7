"""Exports of one known recording, written from each format's specification.

Each writer takes a folder and a length in seconds, and returns the path that a user would give.
"""

import json
import sqlite3
import struct
import zipfile
from contextlib import closing

import fastavro
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from wristsleep.io.edf.writing import Channel, write_edf

START_S = 1_709_337_540
"""2024-03-01 23:59:00, so that every recording passes midnight."""


def acceleration_g(since_s):
    """Slow waves that differ by axis and cross zero."""
    return np.stack([np.sin(since_s / 3), 0.5 * np.cos(since_s / 5), np.sin(since_s / 7) - 0.2], 1)


def pulse(since_s):
    return 50 * np.sin(2 * np.pi * since_s)


def bpm(since_s):
    return np.round(60 + 10 * np.sin(since_s / 50))


def counts(since_s):
    return np.round(since_s // 15 * 7 % 50)


def grid(seconds, rate_hz):
    return np.arange(round(seconds * rate_hz)) / rate_hz


def iso(since_s, unit="s"):
    return np.datetime_as_string(np.round((START_S + since_s) * 1e3).astype("M8[ms]"), unit)


def csv(*columns, delimiter=","):
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style="none"
    )
    pyarrow.csv.write_csv(
        pa.table(list(columns), list(map(str, range(len(columns))))), sink, options
    )
    return sink.getvalue().to_pybytes()


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def twelve_bit(values):
    """Pack each row's values, two to three bytes."""
    values = np.pad(values, ((0, 0), (0, values.shape[1] % 2))) & 0xFFF
    a, b = values[:, 0::2], values[:, 1::2]
    packed = np.stack([a >> 4, (a & 15) << 4 | b >> 8, b & 255], axis=2).astype(np.uint8)
    return packed.reshape(len(values), -1)


def cwa_sectors(first, end, layout=0x30, true_hz=98.5):
    """Sectors of a sensor that is set to 100 Hz and runs slow, as real ones do."""
    count = {0x30: 120, 0x32: 80, 0x62: 40}[layout]
    number = np.arange(first, end)
    xyz_g = acceleration_g(np.arange(first * count, end * count) / true_hz)
    if layout == 0x30:
        halves = np.round(xyz_g * 128).astype(np.int64) & 0x3FF
        payload = (halves[:, 0] | halves[:, 1] << 10 | halves[:, 2] << 20 | 1 << 30).astype("<u4")
    else:
        gyroscope = np.full((len(xyz_g), 3 * (layout == 0x62)), 999)
        payload = np.hstack([gyroscope, np.round(xyz_g * 4096)]).astype("<i2")
    stamp_s = (number * count + 25) / true_hz
    fraction = (stamp_s % 1 * 32768).astype(int)
    at = pd.to_datetime(START_S + stamp_s.astype(int), unit="s")
    stamp = np.zeros(len(number), np.int64)
    parts = (at.year - 2000, at.month, at.day, at.hour, at.minute, at.second)
    for part, shift in zip(parts, (26, 22, 17, 12, 6, 0), strict=True):
        stamp |= part.to_numpy(np.int64) << shift
    words = np.zeros((len(number), 256), "<u2")
    words[:, 0], words[:, 1], words[:, 2] = 0x5841, 508, 0x8000 | fraction
    words[:, 5], words[:, 6] = number & 0xFFFF, number >> 16
    words[:, 7], words[:, 8], words[:, 9] = stamp & 0xFFFF, stamp >> 16, (4 << 13) * (count < 120)
    words[:, 12], words[:, 14] = 0x4A | layout << 8, count
    words[:, 13] = (25 - (fraction * 100 >> 15)) & 0xFFFF
    words[:, 15:255] = payload.reshape(len(number), -1).view("<u2")
    words[:, 255] = -words.sum(axis=1, dtype=np.int64) & 0xFFFF
    return words.tobytes()


def axivity(folder, seconds, layout=0x30):
    sectors = round(seconds * 98.5 / {0x30: 120, 0x32: 80, 0x62: 40}[layout])
    path = saved(folder / "wrist.cwa", b"MD\xfc\x03".ljust(1024, b"\xff"))
    with path.open("ab") as file:
        for first in range(0, sectors, 8192):
            file.write(cwa_sectors(first, min(first + 8192, sectors), layout))
    return path


def geneactiv(folder, seconds):
    header = (
        "Device Identity\r\nDevice Type:GENEActiv\r\n\r\nSubject Info\r\nSubject Code:Jane Doe\r\n"
        "\r\nCalibration Data\r\n"
        + "".join(f"{axis} gain:25600\r\n{axis} offset:-500\r\n" for axis in "xyz")
        + "\r\n"
    )
    # A real header has 59 lines, which other readers count on.
    path = saved(folder / "wrist.bin", header + "\r\n" * (59 - header.count("\n")))
    raw = np.round(acceleration_g(grid(seconds // 6 * 6, 50)) * 256 - 5).astype(np.int16)
    pages = twelve_bit(np.pad(raw, ((0, 0), (0, 1)), constant_values=77)).reshape(-1, 1800)
    with path.open("ab") as file:
        file.writelines(geneactiv_pages(pages))
    return path


def geneactiv_pages(pages, first=0):
    for at, stamp in enumerate(iso(6 * (first + np.arange(len(pages))))):
        yield (
            f"Recorded Data\r\nDevice Unique Serial Code:1\r\nSequence Number:{first + at}\r\n"
            f"Page Time:{stamp.replace('T', ' ')}:000\r\nUnassigned:\r\nTemperature:21.5\r\n"
            "Battery voltage:4.1\r\nDevice Status:Recording\r\nMeasurement Frequency:50.0\r\n"
            f"{pages[at].tobytes().hex().upper()}\r\n"
        ).encode()


def gt3x_record(kind, since_s, payload):
    record = struct.pack("<BBIH", 0x1E, kind, START_S + since_s, len(payload)) + payload
    return record + bytes([255 ^ np.bitwise_xor.reduce(np.frombuffer(record, np.uint8))])


def gt3x_seconds(seconds, kind):
    raw = np.round(acceleration_g(grid(seconds, 30)) * 256).astype("<i2")
    if kind == 26:
        return raw.reshape(seconds, -1)
    return twelve_bit(raw[:, [1, 0, 2] if kind == 0 else [0, 1, 2]].reshape(seconds, -1))


GT3X_INFO = (
    "Serial Number: TAS1\nSample Rate: 30\nAcceleration Scale: 256.0\nSubject Name: Jane Doe\n"
    f"Start Date: {(START_S + 62_135_596_800) * 10**7}\n"
)


def gt3x(folder, seconds, kind=0):
    rows = gt3x_seconds(seconds, kind)
    log = b"".join(gt3x_record(kind, second, row.tobytes()) for second, row in enumerate(rows))
    return zipped(folder / "wrist.gt3x", {"log.bin": log, "info.txt": GT3X_INFO})


def actilife_header(period="00:00:00", date_format="d/M/yyyy", date="1/3/2024", mode=12):
    return (
        "------------ Data File Created By ActiGraph GT3X+ ActiLife v6.13.4 Firmware v2.5.0 "
        f"date format {date_format} at 30 Hz  Filter Normal -----------\nSerial Number: NEO1\n"
        f"Start Time 23:59:00\nStart Date {date}\nEpoch Period (hh:mm:ss) {period}\n"
        f"Download Time 12:00:00\nDownload Date {date}\nCurrent Memory Address: 0\n"
        f"Current Battery Voltage: 4.26     Mode = {mode}\n{'-' * 50}\n"
    )


def actilife(folder, seconds):
    header = actilife_header() + "Accelerometer X,Accelerometer Y,Accelerometer Z\n"
    rows = csv(*acceleration_g(grid(seconds, 30)).round(3).T)
    return saved(folder / "wristRAW.csv", header.encode() + rows)


def written(since_s, form):
    return pd.to_datetime(START_S + np.asarray(since_s), unit="s").strftime(form).tolist()


def agd(folder, seconds):
    since_s = grid(seconds, 1 / 10)
    ticks = ((START_S + since_s.astype(int) + 62_135_596_800) * 10**7).tolist()
    with closing(sqlite3.connect(folder / "wrist.agd")) as database, database:
        database.execute("CREATE TABLE settings (settingName VARCHAR, settingValue VARCHAR)")
        database.execute("CREATE TABLE data (dataTimestamp INTEGER, axis1, axis2, axis3, steps)")
        stated = [("subjectname", "Jane Doe"), ("epochlength", "10")]
        database.executemany("INSERT INTO settings VALUES (?, ?)", stated)
        rows = zip(ticks, counts(since_s).tolist(), strict=True)
        database.executemany("INSERT INTO data VALUES (?, 0, ?, 0, 9)", rows)
    return folder / "wrist.agd"


def awd(folder, seconds):
    header = "Jane Doe\r\n01-Mar-2024\r\n23:59\r\n 2 \r\n34\r\nL123456\r\nF\r\n"
    rows = "".join(
        f"{n:.0f} , 12,50{' M' if n == 14 else ''}\r\n" for n in counts(grid(seconds, 1 / 30))
    )
    return saved(folder / "wrist.AWD", header + rows)


def actiware_text(
    since_s, names=("Off-Wrist Status", "Activity"), forms=("%Y-%m-%d", "%X"), mark=","
):
    """The wear sensor, if it is among the `names`, finds the watch off while the count is 7."""
    above = [
        ["Actiware Export File  (Version 05.00 )"],
        ["Full Name:", "Jane Doe"],
        ["Interval Type", "Interval#", "Start Date", "Start Time"],
        ["REST", "1", "2024-03-01", "23:59:00"],
        ["Line", "Date", "Time", "Marker", "Interval Status"],
        ["1", "2024-03-01", "23:59:00", "Marker!", "ACTIVE"],
        [],
        ["Line", "Date", "Time", *names, "Marker", "White Light", "Interval Status"],
        [],
    ]
    columns = zip(
        counts(since_s).astype(int), *(written(since_s, form) for form in forms), strict=True
    )
    rows = (
        [line, date, time, *[int(n == 7), n][-len(names) :], 0, "310.25", "ACTIVE"]
        for line, (n, date, time) in enumerate(columns, 1)
    )
    return "".join("".join(f'"{cell}"{mark}' for cell in row) + "\r\n" for row in (*above, *rows))


def actiware(folder, seconds):
    return saved(folder / "analysis.csv", actiware_text(grid(seconds, 1 / 15)))


def e4(folder, seconds):
    def opening(rate_hz, width=1):
        return "".join(", ".join([f"{x:.6f}"] * width) + "\n" for x in (START_S, rate_hz)).encode()

    raw = np.round(acceleration_g(grid(seconds, 32)) * 64).astype(int)
    beats_s = np.arange(1.0, seconds)
    members = {
        "ACC.csv": opening(32, 3) + csv(*raw.T),
        "BVP.csv": opening(64) + csv(pulse(grid(seconds, 64)).round(2)),
        "HR.csv": opening(1) + csv(bpm(grid(seconds, 1))),
        "IBI.csv": f"{START_S:.6f}, IBI\n".encode() + csv(beats_s, np.ones(len(beats_s))),
        "EDA.csv": opening(4) + b"0.1\n0.2\n",
        "tags.csv": f"{START_S + 5}.25\n",
    }
    return zipped(folder / "session.zip", members)


def _avro_schema(name, value):
    if isinstance(value, dict):
        fields = [{"name": key, "type": _avro_schema(key, item)} for key, item in value.items()]
        return {"type": "record", "name": f"empatica.format.avro.{name}", "fields": fields}
    if isinstance(value, list):
        return {"type": "array", "items": _avro_schema(name, value[0])}
    return "long" if isinstance(value, int) else "float"


def embraceplus(folder, seconds, file_s=1800, **scale):
    scale = {
        "physicalMin": -16,
        "physicalMax": 16,
        "digitalMin": -32768,
        "digitalMax": 32768,
    } | scale
    (folder / "v6").mkdir(parents=True)
    for first_s in range(0, seconds, file_s):
        # Files overlap a little, and the streams start apart.
        since_s = first_s + grid(min(file_s + 0.25, seconds - first_s), 64)
        x, y, z = np.round(acceleration_g(since_s + 2) * 2048).astype(int).T.tolist()
        start = {"timestampStart": (START_S + first_s) * 10**6, "samplingFrequency": 64.0}
        later = start | {"timestampStart": (START_S + first_s + 2) * 10**6}
        peaks_s = range(START_S + first_s, START_S + min(first_s + file_s, seconds))
        raw = {
            "accelerometer": later | {"imuParams": scale, "x": x, "y": y, "z": z},
            "bvp": start | {"values": pulse(since_s).tolist()},
            "systolicPeaks": {"peaksTimeNanos": [peak_s * 10**9 for peak_s in peaks_s]},
        }
        session = {"timezone": 3600, "rawData": raw}
        with (folder / "v6" / f"1-1-P_{START_S + first_s}.avro").open("wb") as file:
            schema = _avro_schema("Session", session)
            fastavro.writer(file, schema, [session], "deflate", sync_marker=b"0123456789abcdef")
    return folder / "v6"


def polar(folder, seconds):
    """The sensor's clock was never set, and the acceleration reaches the phone 1.3 s late."""

    def stream(name, header, *columns):
        content = f"Phone timestamp;{header}\n".encode() + csv(*columns, delimiter=";")
        saved(folder / "polar" / f"Polar_Sense_{name}.txt", content)

    def clocks(since_s, lag_s):
        return iso(since_s + lag_s, "ms"), 599_616_000 * 10**9 + (since_s * 1e9).astype(np.int64)

    since_s = grid(seconds, 52)
    milli_g = np.round(acceleration_g(since_s) * 1000).astype(int).T
    stream("ACC", "sensor timestamp [ns];X [mg];Y [mg];Z [mg]", *clocks(since_s, 1.3), *milli_g)
    since_s = grid(seconds, 55)
    light, ambient = np.round(pulse(since_s)).astype(int), np.full(len(since_s), -600)
    header = "sensor timestamp [ns];channel 0;channel 1;channel 2;ambient"
    channels = (light - 900, light - 600, light - 300, ambient, pa.nulls(len(light), pa.int8()))
    stream("PPG", header, *clocks(since_s, 0), *channels)
    since_s = grid(seconds, 1)
    stream("HR", "HR [bpm]", iso(since_s, "ms"), bpm(since_s))
    stream("RR", "RR-interval [ms]", iso(since_s, "ms"), np.full(seconds, 1000))
    return folder / "polar"


def fitbit_sleep_log(levels=("wake", "light", "deep", "rem"), short=()):
    def entry(since_s, level, seconds):
        return {"dateTime": str(iso(np.array(since_s), "ms")), "level": level, "seconds": seconds}

    data = [entry(60 * at, level, 60) for at, level in enumerate(levels)]
    short_data = [entry(since_s, "wake", 30) for since_s in short]
    return {
        "logId": 1,
        "dateOfSleep": "2024-03-02",
        "levels": {"data": data, "shortData": short_data},
    }


def fitbit_takeout(folder, seconds):
    def entries(since_s, values):
        stamps = (f"{t[5:7]}/{t[8:10]}/{t[2:4]} {t[11:]}" for t in iso(since_s))
        return json.dumps(
            [{"dateTime": t, "value": v} for t, v in zip(stamps, values, strict=True)]
        )

    since_s, minutes_s = grid(seconds, 1 / 5), grid(seconds, 1 / 60)
    heart = [{"bpm": int(value), "confidence": 2} for value in bpm(since_s)]
    inside = "Takeout/Fitbit/Global Export Data/"
    members = {
        inside + "heart_rate-2024-03-01.json": entries(since_s, heart),
        inside + "steps-2024-03-01.json": entries(
            minutes_s, [f"{n:.0f}" for n in counts(minutes_s)]
        ),
        inside + "distance-2024-03-01.json": entries(minutes_s, ["9"] * len(minutes_s)),
        inside + "sleep-2024-03-01.json": json.dumps([fitbit_sleep_log()]),
        "Takeout/Fitbit/Temperature/Wrist Temperature.csv": "recorded_time,temperature\n",
    }
    return zipped(folder / "takeout.zip", members)


def pmdata(folder, seconds):
    def series(name, since_s, values):
        entries = zip(written(since_s, "%Y-%m-%d %X"), values, strict=True)
        content = json.dumps([{"dateTime": stamp, "value": value} for stamp, value in entries])
        saved(folder / "p01" / "fitbit" / name, content)

    since_s, minutes_s = grid(seconds, 1 / 5), grid(seconds, 1 / 60)
    series("heart_rate.json", since_s, [{"bpm": int(n), "confidence": 2} for n in bpm(since_s)])
    series("steps.json", minutes_s, [f"{n:.0f}" for n in counts(minutes_s)])
    series("calories.json", minutes_s, ["1.39"] * len(minutes_s))
    saved(folder / "p01" / "pmsys" / "wellness.csv", "effective_time_frame,fatigue\n")
    return folder / "p01"


def fitabase_rows(person, since_s, *columns):
    stamps = (t.lstrip("0").replace("/0", "/") for t in written(since_s, "%m/%d/%Y %I:%M:%S %p"))
    rows = zip(stamps, *columns, strict=True)
    return "".join(",".join(map(str, (person, *row))) + "\r\n" for row in rows)


def fitabase(folder, seconds):
    since_s, minutes_s = grid(seconds, 1 / 5), grid(seconds, 1 / 60)
    for name, header, rows in (
        ("heartrate_seconds", "Time,Value", (since_s, bpm(since_s).astype(int))),
        ("minuteStepsNarrow", "ActivityMinute,Steps", (minutes_s, counts(minutes_s).astype(int))),
        ("minuteMETsNarrow", "ActivityMinute,METs", ([0], [10])),
    ):
        content = f"Id,{header}\r\n" + fitabase_rows(2022484408, *rows)
        saved(folder / "fitabase" / f"{name}_merged.csv", content)
    return folder / "fitabase"


def labfront_file(folder, kind, header, since_s, *columns, person="6732ab82"):
    above = (
        "Header Length,5\nPowered by Labfront\nDocumentation,\n"
        "projectTitle,participantId,participantInsignia,firstSampleUnixTimestampInMs\n"
        f'"Sleep, 2024",{person},Jane Doe,{START_S}000\n\nunixTimestampInMs,isoDate,{header}\n'
    )
    times = (START_S + since_s.astype(int)) * 1000, np.char.add(iso(since_s + 3600, "ms"), "+01:00")
    path = folder / f"garmin-{kind}" / f"000000_garmin-{kind}_{person}.csv"
    return saved(path, above.encode() + csv(*times, *columns))


def labfront(folder, seconds):
    beats_s, bins_s = grid(seconds, 1), grid(seconds, 1 / 30)
    for kind, header, *columns in (
        ("device-bbi", "bbi", beats_s, np.full(len(beats_s), 1000)),
        ("device-heart-rate", "beatsPerMinute", beats_s, bpm(beats_s)),
        ("device-stress", "stressLevel", bins_s, bins_s),
        (
            "device-zero-crossing",
            "durationInMs,count,energy",
            bins_s,
            np.full(len(bins_s), 30),
            counts(bins_s),
            bins_s,
        ),
    ):
        labfront_file(folder / "participant", kind, header, *columns)
    return folder / "participant"


def fitbit_web_api(folder, seconds):
    since_s = grid(seconds, 1 / 5)
    dataset = [
        {"time": t[11:], "value": v} for t, v in zip(iso(since_s), bpm(since_s), strict=True)
    ]
    response = {
        "activities-heart": [{"dateTime": "2024-03-01", "value": {}}],
        "activities-heart-intraday": {"dataset": dataset, "datasetInterval": 1},
    }
    return saved(folder / "response.json", json.dumps(response))


def apple_record(kind, start_s, end_s, value, origin="Jane Doe’s Watch"):
    start, end = (t.replace("T", " ") + " +0100" for t in iso(np.array([start_s, end_s]) + 3600))
    return (
        f' <Record type="HK{kind}" sourceName="{origin}" device="&lt;&lt;HKDevice&gt;" '
        f'creationDate="{end}" startDate="{start}" endDate="{end}" value="{value}">\n'
        '  <MetadataEntry key="HKMetadataKeyHeartRateMotionContext" value="0"/>\n </Record>\n'
    )


def apple_xml(records):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE HealthData [\n'
        '<!ELEMENT HealthData (ExportDate,Me,Record*)>\n]>\n<HealthData locale="en_GB">\n'
        f"{''.join(records)}"
        ' <Workout><WorkoutStatistics type="HKQuantityTypeIdentifierHeartRate" average="99"/>'
        "</Workout>\n</HealthData>\n"
    )


def apple_health(folder, seconds, step_s=5):
    records = [
        apple_record(f"QuantityTypeIdentifier{kind}", since_s, since_s, value)
        for kind in ("HeartRate", "HeartRateVariabilitySDNN")
        for since_s in grid(seconds, 1 / step_s)
        for value in [bpm(since_s) if kind == "HeartRate" else 999]
    ]
    members = {
        "apple_health_export/export.xml": apple_xml(records),
        "apple_health_export/electrocardiograms/ecg_2024-03-01.csv": "Name,Jane Doe\n",
    }
    return zipped(folder / "export.zip", members)


def wearable_edf(folder, seconds, labels=("ACC X", "ACC Y", "ACC Z"), unit="mg"):
    milli_g = acceleration_g(grid(seconds, 32)).T * 1000
    axes = [Channel(label, 32, axis, unit) for label, axis in zip(labels, milli_g, strict=True)]
    write_edf(folder / "watch.edf", START_S, [Channel("PPG", 64, pulse(grid(seconds, 64))), *axes])
    return folder / "watch.edf"


WRITERS = {
    "Axivity": axivity,
    "GENEActiv": geneactiv,
    "ActiGraph gt3x": gt3x,
    "ActiGraph agd": agd,
    "ActiLife CSV": actilife,
    "Actiwatch AWD": awd,
    "Actiware CSV": actiware,
    "Empatica E4": e4,
    "EmbracePlus": embraceplus,
    "Polar Sensor Logger": polar,
    "Fitbit Takeout": fitbit_takeout,
    "Fitbit PMData": pmdata,
    "Fitbit Web API": fitbit_web_api,
    "Fitabase": fitabase,
    "Garmin Labfront": labfront,
    "Apple Health": apple_health,
    "Wearable EDF": wearable_edf,
}
