#!/usr/bin/env bash
# Backs a cluster up, changes it, and restores it from the archive through walahead-restore.
# It prints the table's digest on both servers, and then the restored server's log.
set -euo pipefail
PATH=$PATH:/usr/lib/postgresql/15/bin
cd "$(mktemp -d)"
mkdir archive
digest="select count(*), md5(string_agg(t::text, ',' order by aid)) from pgbench_accounts t"

initdb --no-sync --wal-segsize 1 primary >/dev/null
cat >>primary/postgresql.conf <<END
listen_addresses = ''
archive_mode = on
archive_command = 'gzip <%p >$PWD/archive/%f.gz'
full_page_writes = off
END
pg_ctl -s -D primary -l primary.log start
pgbench -i -q 2>/dev/null
pg_basebackup --checkpoint fast --no-sync -D restored
psql -qc 'update pgbench_accounts set abalance = aid % 7'
psql -Atc "$digest"
pg_ctl -s -D primary stop

cat >>restored/postgresql.conf <<END
archive_mode = off
hot_standby = off
restore_command = 'walahead-restore --verbose %f %p "sleep 0.1; gunzip <$PWD/archive/%%f.gz >%%p"'
END
touch restored/recovery.signal
pg_ctl -s -D restored -l restored.log start
timeout 300 sh -c 'until pg_isready -q; do sleep 0.2; done'
psql -Atc "$digest"
pg_ctl -s -D restored stop
cat restored.log
