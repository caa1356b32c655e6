import pytest

from certmetric.files.reader import read_table


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file, and read that as a table."""

    def read_content(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read_content
