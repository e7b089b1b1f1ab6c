"""What `up` does with its command line, on a plant that an earlier release left."""

import asyncio
import json

import pytest
import redis

from linewarden.gateway.admin import RecipeAdmin
from linewarden.plant.launcher.given import GIVEN_FILE, roll_out


@pytest.mark.slow
def test_a_changeover_of_format_1_stands_until_the_command_line_changes(stages, old, new, caplog):
    settings = stages.settings
    with RecipeAdmin(stages.serve(old, new)) as admin:
        ledger = redis.Redis.from_url(settings.ledger_url.get_secret_value())
        stored = json.loads(ledger.get("recipes"))
        kept = {key: stored[key] for key in ("revision", "pushed", "activations", "standby")}
        ledger.set("recipes", json.dumps(kept | {"format": 1}))
        (settings.folder / GIVEN_FILE).write_text(json.dumps({"toy": old.version}))

        def after_up(recipe):
            asyncio.run(roll_out([recipe], settings))
            return [each.version for each in admin.versions() if each.active_for_plant]

        assert after_up(old) == after_up(old) == [new.version]
        assert f"toy was changed to version {new.version}" in caplog.text
        assert (after_up(new), after_up(old)) == ([new.version], [old.version])
        assert admin.changes()[-1].who.endswith("starting up")
