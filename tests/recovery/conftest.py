import pytest

import astray
from astray.report import figures


@pytest.fixture
def audit(tmp_path, monkeypatch):
    """Runs an audit that must verify. Its figures are left blank: drawing would be most of the time."""
    monkeypatch.setattr(figures, "svg", lambda figure: b"")

    def run(data, model=None, **settings):
        result = astray.audit_recovery(data, model, out=tmp_path / f"run{len([*tmp_path.iterdir()])}", **settings)
        assert astray.verify(result.folder).differences == ()
        return result

    return run
