import dataclasses

import pytest

from senden._support import dataclass_cache


def test_methods_are_compiled_once_and_a_cut_file_is_replaced(tmp_path, monkeypatch):
    def check(default):
        with dataclass_cache.cached_dataclasses(file):
            kind = dataclasses.make_dataclass("Ad", [("bid", int, default)], frozen=True)
        assert kind() == kind(default) != kind(0) and repr(kind()) == f"Ad(bid={default})"
        with pytest.raises(dataclasses.FrozenInstanceError):
            kind().bid = 0

    file = tmp_path / "methods"
    check(1)
    file.write_bytes(file.read_bytes()[:50])
    check(2)
    monkeypatch.setattr(dataclass_cache, "compile", None, raising=False)
    check(3)
    assert "exec" not in vars(dataclasses)
