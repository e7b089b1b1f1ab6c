"""How many replicas a load asks for, and the application that Ray is given."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray._common.utils import import_attr
from ray.serve._private.api import call_user_app_builder_with_args_if_necessary
from ray.serve._private.build_app import build_app
from ray.serve.schema import ServeDeploySchema

from linewarden.contract.errors import InputError
from linewarden.plant import sizing
from linewarden.plant.load import Load
from linewarden.plant.scaling import replicas_needed
from linewarden.plant.sizing import Sizing


@pytest.mark.parametrize(
    ("running", "load", "needed"),
    [
        (1, Load(0, 0, 0), 1),
        (1, Load(0.7, 1, 0.05), 1),
        (1, Load(0.8, 0, 0), 2),  # before any queue has formed
        (4, Load(0.9, 0, 0), 6),
        (4, Load(0.5, 0, 0), 4),
        (4, Load(0.2, 0, 0), 2),
        (2, Load(0.6, 3, 0.5), 3),  # bursts, with short deadlines
        (2, Load(0.6, 50, 0.01), 3),  # bursts, with long deadlines
        (3, Load(1, 500, 0.9), 6),
        (3, Load(0.05, 500, 0.9), 3),  # storage is down
    ],
)
def test_the_count_follows_busyness_backlog_and_age(running, load, needed):
    assert replicas_needed([load] * running) == needed


@given(demand=st.floats(0, 40), running=st.integers(1, 64))
def test_a_steady_demand_settles_with_room_to_spare_and_never_turns_back(demand, running):
    counts = [running]
    for _ in range(12):
        share = demand / counts[-1]
        load = Load(share, 0, 0) if share < 1 else Load(1, 1000, 1)
        counts.append(replicas_needed([load] * counts[-1]))
    peak = counts.index(max(counts))
    assert counts[:peak] == sorted(counts[:peak])
    assert counts[peak:] == sorted(counts[peak:], reverse=True)
    assert len(set(counts[-4:])) == 1
    assert demand / 0.7501 <= counts[-1] <= demand / 0.45 + 1


@given(demand=st.floats(0.1, 40))
def test_a_demand_that_wavers_by_a_tenth_does_not_flap(demand):
    def settle(count, demand):
        for _ in range(20):
            count = replicas_needed([Load(min(1, demand / count), 0, 0)] * count)
        return count

    count = settle(1, 1.1 * demand)
    count = settle(count, 0.9 * demand)
    assert settle(count, 1.1 * demand) == count


@pytest.mark.parametrize(("cores", "most"), [(1, 1), (2, 1), (4, 1), (8, 3), (32, 15)])
def test_one_machine_gets_only_the_replicas_that_it_has_cores_for(monkeypatch, cores, most):
    monkeypatch.setattr(sizing, "cpu_count", lambda: cores)
    assert Sizing().replicas("preprocess") == (1, most)
    assert Sizing().cpus() >= 2 * most + 1  # so that Ray starts them all


def test_a_wrong_size_is_refused_by_name(monkeypatch):
    monkeypatch.setenv("LINEWARDEN_MAX_REPLICAS", "none")
    with pytest.raises(InputError, match="LINEWARDEN_MAX_REPLICAS"):
        Sizing.read()


def test_a_serve_config_builds_the_three_stages_with_no_secret_at_hand():
    config = ServeDeploySchema.model_validate(
        {
            "proxy_location": "Disabled",
            "applications": [
                {
                    "name": "linewarden",
                    "import_path": "linewarden.plant.deployments:application",
                    "route_prefix": None,
                    "args": {"device": "gpu", "min_replicas": 2, "max_replicas": 20},
                }
            ],
        }
    )
    (schema,) = config.applications
    bound = call_user_app_builder_with_args_if_necessary(
        import_attr(schema.import_path), schema.args
    )
    stages = {each.name: each for each in build_app(bound, name=schema.name).deployments}

    gpus = {name: each.ray_actor_options.get("num_gpus") for name, each in stages.items()}
    assert gpus == {"preprocess": 0.25, "aggregator": None, "archiver": None}
    for name, most in {"preprocess": 20, "aggregator": 10, "archiver": 10}.items():
        scaling = stages[name]._deployment_config.autoscaling_config
        assert (scaling.min_replicas, scaling.max_replicas) == (2, most)
        assert scaling.policy.policy_function == "linewarden.plant.deployments.policy"
