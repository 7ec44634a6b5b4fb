from streamdoctor.model.trace import Request
from streamdoctor.net.recorder import Folder


def test_a_folder_that_vanishes_is_reported_once_and_stops_no_call(tmp_path, capfd):
    with Folder(tmp_path / "calls") as folder:
        folder.path.rmdir()
        folder.path.write_text("")
        for _ in range(2):
            recording = folder.begin(Request("POST", "/v1/chat/completions"), frozenset())
            recording.response(200, [])
            recording.chunk(b"data: {}\n\n")
            folder.end(recording, "complete")
    assert (folder.recorded, folder.failures) == (0, 2)
    (said,) = capfd.readouterr().err.splitlines()
    assert "001-" in said and "calls still pass through" in said
