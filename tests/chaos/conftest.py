"""One short run, whose evidence every test here shares."""

from typing import NamedTuple

import pytest

from chaos.evidence import BUCKET, Evidence
from chaos.faults import Fault
from chaos.mes import sending
from chaos.parts import make_recipe
from chaos.plant import running_plant
from chaos.run import SETTINGS, run
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, OUTCOME_OK
from linewarden.gateway.admin import RecipeAdmin
from support.toy import toy_files
from support.up import PATIENCE_S
from support.waiting import eventually

_FAULTS = [
    Fault(freeze=("ledger", "minio", "ray"), kill=("gateway",), seconds=3),
    Fault(freeze=("gateway", "preprocess", "aggregator", "archiver", "triton", "queue"), seconds=3),
    Fault(kill=("triton", "queue", "ledger", "minio", "ray")),  # the replicas go with Ray
]
_RATE = 12
_TRANSIT_S = 20  # on a busy machine only silence counts as late


class Runs(NamedTuple):
    honest: Evidence
    sabotaged: Evidence


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    with running_plant(folder, **SETTINGS) as plant:
        honest = run(plant, _FAULTS, 0, _RATE, _TRANSIT_S)
        return Runs(honest, _sabotage(plant, folder, honest))


def _sabotage(plant, folder, honest):
    """The bucket loses a frame, a line goes blind, and the ledger no longer writes to disk."""
    verdict = next(each for each, _ in honest.ledger if each.outcome == OUTCOME_NOT_OK)
    frame = f"{verdict.archive_location}/{verdict.views[0].frame.archive_file}"
    plant.s3.remove_object(BUCKET, frame)

    # Its reference input scores as the card says, and its threshold is past any score.
    files = toy_files()
    card = "calibration/toy/card.json"
    files[card] = files[card].replace(b"5.0]", b"50.0]").replace(b"7.0]", b"70.0]")
    with RecipeAdmin(plant.up.address) as admin:
        admin.activate(admin.push(make_recipe(folder / "blind", "single", files).folder))

    plant.ledger.config_set("appendonly", "no")
    calls = []

    def bad_part_passed():
        told = (call for call in calls if call.verdict and call.fresh)
        return any(c.part.truth == "bad" and c.verdict.outcome == OUTCOME_OK for c in told)

    with sending(plant.up.addresses, _RATE, PATIENCE_S, calls.append, lot="B"):
        eventually(bad_part_passed)
    restarts = plant.up.errors().count("ledger is back")
    plant.up.find("ledger")[0].kill()
    eventually(lambda: plant.up.errors().count("ledger is back") > restarts)
    return plant.evidence(honest.calls + calls, honest.outages, honest.limit_s)
