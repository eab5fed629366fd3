import pytest

from haogua.errors import InputError
from haogua.files import written_whole


@pytest.mark.parametrize(
    ("failure", "raised"), [(OSError(28, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "model.haogua"
    path.write_bytes(b"earlier")
    with pytest.raises(raised), written_whole(path) as stream:
        stream.write(b"half")
        raise failure
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("model.haogua", b"earlier")]
