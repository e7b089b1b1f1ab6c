"""The alert rules and the dashboard, against promtool, a running plant and the runbook."""

import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from linewarden.access.credentials import Credentials
from linewarden.gateway.admin import RecipeAdmin
from linewarden.gateway.client import Client
from linewarden.plant import console, gateway
from linewarden.plant.replica import STAGES
from support.access import Authority, grant
from support.monitoring import Scrape, running_replica
from support.promtool import fetch_promtool
from support.real import free_port
from support.servers import on_own_loop
from support.toy import good_png
from support.waiting import eventually

ROOT = Path(__file__).parents[2]
RULES_FILE = ROOT / "helm/linewarden/files/alerts.yaml"
RULES = [
    rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]
]
DASHBOARD = json.loads((ROOT / "helm/linewarden/files/dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
VARIABLES = [each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]

SELECTOR = re.compile(r"\b((?:linewarden|process)_\w+)(?:\{([^}]*)\})?")
MATCHER = re.compile(r'(\w+)(=~|!~|!=|=)"([^"]*)"')
PROMETHEUS_LABELS = {"namespace", "job", "instance"}


def promtool(*arguments, given=None):
    program = fetch_promtool()
    done = subprocess.run([program, *arguments], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_rules():
    promtool("check", "rules", RULES_FILE)


def test_each_query_of_the_dashboard_parses(tmp_path):
    queries = (re.sub(r"\$__(rate_interval|range)", "5m", query) for query in QUERIES)
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "queries.yaml").write_text(
        json.dumps({"groups": [{"name": "all", "rules": rules}]})
    )
    assert len(rules) > 20
    promtool("check", "rules", tmp_path / "queries.yaml")


def test_each_alert_has_its_entry_in_the_runbook_and_no_entry_is_left_over():
    entries = re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert entries == [rule["alert"] for rule in RULES]
    for rule in RULES:
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"


def test_a_well_plant_raises_no_alert_and_each_fault_raises_its_own(tmp_path):
    text = Path(__file__).with_name("faults.yaml").read_text()
    story = yaml.load(text, yaml.BaseLoader)  # to which 0x30 is no number
    tests = []
    for expected, changed in [("", {}), *story["faults"].items()]:
        alerts = [f'{{alertname="Linewarden{name}"}}' for name in expected.split()]
        series = (
            {"series": _as_scraped(name), "values": values}
            for name, values in (story["well"] | changed).items()
        )
        firing = {
            "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "30m",
            "exp_samples": [{"labels": alert, "value": 1} for alert in alerts],
        }
        tests.append({"interval": "1m", "input_series": list(series), "promql_expr_test": [firing]})
    suite = {"rule_files": [str(RULES_FILE)], "evaluation_interval": "1m", "tests": tests}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(suite))
    promtool("test", "rules", tmp_path / "tests.yaml")
    raised = {f"Linewarden{name}" for names in story["faults"] for name in names.split()}
    assert raised == {rule["alert"] for rule in RULES}


def _as_scraped(series):
    name, _, labels = series.removesuffix("}").partition("{")
    prefix = "" if name == "up" else "linewarden_"
    return f'{prefix}{name}{{namespace="plant", job="gateway", instance="a", {labels}}}'


@pytest.fixture
def scrapes(real_settings, real_triton, recipe, tmp_path):
    """Of the gateway and the console of a secured plant, in which a challenge part has passed."""
    authority, tokens = Authority(tmp_path / "ca"), tmp_path / "tokens.yaml"
    token = grant(tokens, "all", "inspect", "read", "administer")
    certificate, key = authority.issue("plant")
    own = {"tokens": tokens, "tls_cert": certificate, "tls_key": key, "spool": tmp_path / "spool"}
    own |= {"listen": "127.0.0.1:0", "console": "127.0.0.1:0", "triton_address": real_triton.url}
    own |= {"monitor": f"127.0.0.1:{free_port()}"}

    def settings(name):
        return real_settings.model_copy(update=own | {"folder": tmp_path / name})

    with ExitStack() as stack:
        address = stack.enter_context(on_own_loop(gateway.serving(settings("gateway"))))
        page = stack.enter_context(on_own_loop(console.serving(settings("console"))))
        for stage in STAGES:
            stack.enter_context(running_replica(stage, settings(stage)))
        credentials = Credentials(token, authority.certificate)
        with RecipeAdmin(address, credentials=credentials) as admin:
            admin.activate(admin.push(recipe.folder))
        with Client(address, credentials=credentials) as client:
            for part in range(30):
                client.inspect(good_png(part), str(part))
            client.inspect(good_png(), "known bad", tags={"challenge": "chip"})
        monitor = f"https://{own['monitor']}"
        eventually(lambda: Scrape(page, token).values("alarm", kind="challenge"))
        eventually(lambda: len(Scrape(monitor, token).values("stage_busy_ratio")) == len(STAGES))
        eventually(lambda: Scrape(monitor, token).values("spool_ratio"))
        return Scrape(monitor, token), Scrape(page, token)


@pytest.mark.slow
def test_a_running_plant_exports_what_the_rules_the_dashboard_and_the_docs_name(scrapes):
    for scrape in scrapes:
        promtool("check", "metrics", given=scrape.text)
    samples = [sample for scrape in scrapes for sample in scrape.samples]
    for query in (*(rule["expr"] for rule in RULES), *QUERIES, *VARIABLES):
        selectors = SELECTOR.findall(query)
        assert selectors, query
        known = set(PROMETHEUS_LABELS)
        for name, matchers in selectors:
            labels = [sample.labels for sample in samples if sample.name == name]
            assert labels, f"{name} is not exported"
            known.update(*labels)
            for label, operator, wanted in MATCHER.findall(matchers):
                values = {each[label] for each in labels if label not in PROMETHEUS_LABELS}
                if operator in ("=", "=~") and label not in (*PROMETHEUS_LABELS, "line", "kind"):
                    for choice in wanted.split("|"):
                        assert any(re.fullmatch(choice, value) for value in values), (name, choice)
        for grouping in re.findall(r"\b(?:by|on|ignoring) \(([^)]*)\)", query):
            assert set(grouping.split(", ")) <= known, query

    exported = {re.sub("_(bucket|count|sum)$", "", each.name) for each in scrapes[0].samples}
    documented = re.findall(r"`(\w+)`", (ROOT / "docs/monitoring.md").read_text())
    ours = {name.removeprefix("linewarden_") for name in exported if "process_" not in name}
    assert ours <= set(documented)
