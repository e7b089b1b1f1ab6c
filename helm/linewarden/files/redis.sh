#!/bin/sh
# A plant's Redis in a container, for the chart and for Compose. Its password is in PASSWORD_FILE.
#
#   queue | ledger    run that server
#   ready             succeed if it answers, and has read its log
#   backup            write the ledger to standard output
#   restore           take a backup from standard input, and stop. The next start runs on it.
set -eu

REDISCLI_AUTH=$(cat "$PASSWORD_FILE")
export REDISCLI_AUTH
host=$(uname -n)

serve() {
    exec redis-server - "$@" <<CONFIG
bind $host
user default on #$(printf %s "$REDISCLI_AUTH" | sha256sum | cut -d ' ' -f 1) ~* &* +@all
save ""
maxmemory-policy noeviction
proto-max-bulk-len 1gb
client-query-buffer-limit 2gb
repl-diskless-sync-delay 0
CONFIG
}

# A log may start with a snapshot. The command after it drops the ledger's id, or verdicts to come
# would be taken for ones that the archive's index already has.
take_up_backup() {
    [ ! -d appendonlydir ] || mv appendonlydir "replaced-$(date -u +%Y%m%dT%H%M%SZ)"
    { cat restore.rdb; printf '*3\r\n$4\r\nHDEL\r\n$6\r\nledger\r\n$2\r\nid\r\n'; } > appendonly.aof
    sync appendonly.aof .
    rm restore.rdb
}

case $1 in
queue)
    serve --appendonly no --maxmemory "$((2 * ${LINEWARDEN_MAX_MIB:-1024}))mb" ;;
ledger)
    cd /data
    [ ! -f restore.rdb ] || take_up_backup
    serve --appendonly yes --appendfsync always ;;
ready)
    [ "$(redis-cli -h "$host" ping)" = PONG ] ;;
backup)
    trap 'rm -f /data/backup.rdb' EXIT
    redis-cli -h "$host" --rdb /data/backup.rdb >&2
    cat /data/backup.rdb ;;
restore)
    trap 'rm -f /data/incoming.rdb' EXIT
    cat > /data/incoming.rdb
    redis-check-rdb /data/incoming.rdb >&2
    mv /data/incoming.rdb /data/restore.rdb
    redis-cli -h "$host" shutdown ;;
*)
    echo "usage: redis.sh queue|ledger|ready|backup|restore" >&2
    exit 2 ;;
esac
