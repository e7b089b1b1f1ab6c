"""The ledger on a Redis as managed services give it: behind TLS, and with commands denied."""

import asyncio
from dataclasses import replace

import pytest
from redis import Redis

from linewarden.contract.errors import InputError
from linewarden.plant.ledger import RedisLedger
from linewarden.plant.servers.redis import ledger_server
from support.access import Authority
from support.parts import passed
from support.real import SECRET, Running, free_port


def record_one(url, **options):
    async def run():
        ledger = RedisLedger(url, 2**30, 2**30, **options)
        try:
            await ledger.open()
            await ledger.record(passed(), {})
            return await ledger.get("filler", "A7", 0)
        finally:
            await ledger.close()

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("denied", "setting", "vouched", "refusal"),
    [
        ("config", None, False, None),
        ("config", "appendfsync everysec", False, "set appendfsync always"),
        ("config", "appendonly no", False, "LINEWARDEN_LEDGER_VOUCHED"),
        ("config", "appendonly no", True, None),
        ("config", "maxmemory-policy allkeys-lru", True, "set maxmemory-policy noeviction"),
        ("config info", None, False, "LINEWARDEN_LEDGER_VOUCHED"),
        ("config info waitaof", None, True, None),
        ("", "appendfsync everysec", True, "set appendfsync always"),
    ],
)
def test_only_a_durable_redis_is_taken(real_ledger, denied, setting, vouched, refusal):
    with Redis.from_url(real_ledger.url) as admin:
        if setting:
            admin.config_set(*setting.split())
        admin.execute_command("ACL SETUSER", "default", *(f"-{each}" for each in denied.split()))

    if refusal:
        with pytest.raises(InputError, match=refusal):
            record_one(real_ledger.url, vouched=vouched)
    else:
        assert record_one(real_ledger.url, vouched=vouched) == passed()


def test_tls_is_spoken_to_a_redis_whose_certificate_is_trusted(tmp_path):
    authority, port = Authority(tmp_path / "authority"), free_port()
    certificate, key = authority.issue("ledger")
    server = ledger_server(tmp_path / "ledger", free_port(), SECRET)
    tls = f"--tls-port {port} --tls-cert-file {certificate} --tls-key-file {key}"
    url = f"rediss://:{SECRET}@127.0.0.1:{port}"

    with Running(replace(server, argv=(*server.argv, *tls.split(), "--tls-auth-clients", "no"))):
        assert record_one(f"{url}?ssl_ca_certs={authority.certificate}") == passed()
        with pytest.raises(OSError, match="certificate verify failed"):
            record_one(url)
