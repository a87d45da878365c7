import numpy as np
import pytest

from tests.io.devices import exports
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import read_device_files


def read(folder, **settings):
    return read_device_files([folder], ReadingSettings(**settings))[0]


def test_accelerometer_beside_a_heart_recording_is_one_wrist(tmp_path):
    exports.axivity(tmp_path, 120)
    exports.polar(tmp_path, 120)
    (wrist,) = read(tmp_path)
    assert (wrist.device, wrist.formats) == ("", ("Axivity", "Polar Sensor Logger"))
    assert np.median(np.diff(wrist.acceleration.time_s)) == pytest.approx(1 / 98.5, rel=1e-3)
    assert len(wrist.beats.time_s) == 120


def test_local_and_utc_clocks_are_joined_only_in_a_given_zone(tmp_path):
    exports.gt3x(tmp_path, 120)
    exports.fitbit_takeout(tmp_path, 7200)
    with pytest.raises(WristsleepError, match="--timezone"):
        read(tmp_path)
    (wrist,) = read(tmp_path, timezone="Atlantic/Cape_Verde")
    assert wrist.acceleration.time_s[0] - wrist.heart_rate.time_s[0] == 3600
    assert wrist.motion is None
    assert not any("steps" in note for note in wrist.notes)
    with pytest.raises(WristsleepError, match="no time in common"):
        read(tmp_path, timezone="Asia/Tokyo")


def test_two_complete_devices_stay_two_wrists(tmp_path):
    exports.e4(tmp_path, 60)
    exports.embraceplus(tmp_path, 60)
    assert {wrist.device for wrist in read(tmp_path)} == {"empaticae4", "embraceplus"}


def test_two_devices_of_one_kind_are_never_interleaved(tmp_path):
    content = exports.axivity(tmp_path, 120).read_bytes()
    exports.saved(tmp_path / "other.cwa", content[:-512] + exports.cwa_sectors(99, 100))
    with pytest.raises(WristsleepError, match="covers the same time"):
        read(tmp_path)


def test_consecutive_files_are_joined_whatever_their_names(tmp_path):
    for name, sectors in (("b.cwa", (0, 50)), ("a.cwa", (100, 150))):
        exports.saved(tmp_path / name, b"MD\xfc\x03".ljust(1024) + exports.cwa_sectors(*sectors))
    (wrist,) = read(tmp_path)
    since_s = wrist.acceleration.time_s - exports.START_S
    assert since_s == pytest.approx(np.r_[0:6000, 12000:18000] / 98.5, abs=1e-3)
