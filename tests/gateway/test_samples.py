"""The OK parts that `serve` keeps."""

from linewarden.gateway import sampler
from support.servers import archived
from support.toy import good_png


def test_a_share_of_ok_parts_is_archived_and_every_challenge(start, connect, recipe, folder):
    client = connect(start(recipe, ok_sample=0.3))

    verdicts = [client.inspect(good_png(n), str(n)) for n in range(30)]
    challenges = [client.inspect(good_png(), f"c{n}", tags={"challenge": "1"}) for n in range(5)]

    sampled = [verdict for verdict in verdicts if verdict.archive_location]
    assert 3 < len(sampled) < 15
    for verdict in sampled:
        kept, frames = archived(folder, verdict)
        assert (kept, frames["top"].encoded) == (verdict, good_png(int(verdict.part_id)))
    assert all(verdict.archive_location.startswith("samples/") for verdict in challenges)


def test_samples_leave_room_on_the_disk(start, connect, recipe, monkeypatch, caplog):
    monkeypatch.setattr(sampler, "_RESERVE_SHARE", 1)
    monkeypatch.setattr(sampler, "_RESERVE_BYTES", 2**70)
    client = connect(start(recipe, ok_sample=1))

    assert [client.inspect(good_png(), part).archive_location for part in "ab"] == ["", ""]
    assert caplog.text.count("nearly full") == 1
