import dagster as dg

from traplake.dagster_project.resources import STUDY_VARIABLE
from traplake.dagster_project.sensors import new_files


def test_the_sensor_starts_one_run_once_new_files_have_settled(fresh, monkeypatch):
    monkeypatch.setenv(STUDY_VARIABLE, str(fresh))
    context = dg.build_sensor_context()

    def looks(count):
        return [isinstance(new_files(context), dg.RunRequest) for _ in range(count)]

    assert looks(3) == [False, True, False]
    arriving = fresh / "inputs" / "photos" / "S01_2.jpg"
    arriving.write_bytes(b"half")
    assert looks(1) == [False]
    arriving.write_bytes(b"half and the rest")
    assert looks(3) == [False, True, False]
