import os
import select

from compass.store.spool import Spool
from tests.support.dashboard import held_item


def has_rung(bell):
    return bool(select.select([bell], [], [], 0)[0])


def test_a_hold_wakes_every_dashboard(tmp_path):
    spool = Spool(tmp_path / "spool")
    with spool.doorbell() as one, spool.doorbell() as other:
        assert not has_rung(one)
        spool.add(held_item(1))
        assert has_rung(one)
        assert has_rung(other)
    assert os.listdir(tmp_path / "spool/bells") == []


def test_a_killed_or_frozen_dashboard_delays_no_hold(tmp_path):
    spool = Spool(tmp_path / "spool")
    with spool.doorbell() as frozen:
        os.write(frozen, bytes(1 << 20))  # as much as the pipe takes
        killed = tmp_path / "spool/bells/killed.pipe"
        os.mkfifo(killed)
        spool.add(held_item(1))
    assert spool.get("item-1")
    assert not killed.exists()
