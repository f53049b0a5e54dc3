// What a running primary says about its WAL, and about everything that holds on to it.
import { refusal } from "../core/errors.js";
import type { Connection } from "../postgres/connection.js";
import { isSegmentName } from "../postgres/segment-names.js";
import { segmentNumber, timelineOf } from "./segments.js";
import type { WalSettings } from "./sizing.js";

export interface Slot {
  name: string;
  active: boolean;
  logical: boolean;
  /** The WAL that it holds back now. */
  lagBytes: number;
}

/** Sizes are in bytes. */
export interface PrimaryWal extends WalSettings {
  segmentSize: number;
  walRecycle: boolean;
  walKeepSize: number;
  /** Negative for no limit. */
  maxSlotWalKeepSize: number;
  archiving: "off" | "working" | "unconfigured" | "failing";
  standbys: number;
  slots: Slot[];
}

export interface SegmentCount {
  currentSegment: string;
  /** Before the current one: a checkpoint may recycle these. */
  used: number;
  reserve: number;
}

async function queryRow<Row extends object>(server: Connection, sql: string): Promise<Row> {
  return (await server.query<Row>(sql))[0] as Row;
}

/** Checked beforehand, so that no WAL is switched for a checkpoint that is then denied. */
export async function requirePrivilegedPrimary(server: Connection): Promise<void> {
  const { standby, allowed } = await queryRow<{ standby: boolean; allowed: boolean }>(
    server,
    `select pg_is_in_recovery() as standby,
       current_setting('is_superuser')::bool
       or has_function_privilege('pg_switch_wal()', 'execute') and pg_has_role('pg_monitor', 'usage')
         and exists (select from pg_roles where rolname = 'pg_checkpoint' and pg_has_role(oid, 'usage'))
       as allowed`,
  );
  if (standby) throw refusal("the server is a standby, and cannot switch WAL. Use the primary.");
  if (!allowed) {
    throw refusal(
      "this role may not switch WAL and checkpoint. Connect as a superuser, or from version 15 " +
        "as a role with pg_monitor, pg_checkpoint and EXECUTE on pg_switch_wal().",
    );
  }
}

const bytesOf = (setting: string): string => `pg_size_bytes(current_setting('${setting}'))::float8`;

export async function readPrimaryWal(server: Connection): Promise<PrimaryWal> {
  const slots = await server.query<Slot>(
    `select slot_name as name, active, slot_type = 'logical' as logical,
       (pg_current_wal_lsn() - restart_lsn)::float8 as "lagBytes"
     from pg_replication_slots where restart_lsn is not null order by 1`,
  );
  const state = await queryRow<Omit<PrimaryWal, "slots">>(
    server,
    `select ${bytesOf("wal_segment_size")} as "segmentSize",
       ${bytesOf("min_wal_size")} as "minWalSize",
       ${bytesOf("max_wal_size")} as "maxWalSize",
       'on the running server' as "maxWalSizeSource",
       ${bytesOf("wal_keep_size")} as "walKeepSize",
       ${bytesOf("max_slot_wal_keep_size")} as "maxSlotWalKeepSize",
       current_setting('wal_init_zero')::bool as "walInitZero",
       current_setting('wal_recycle')::bool as "walRecycle",
       current_setting('fsync')::bool as fsync,
       (select count(*)::int from pg_stat_replication
        where state <> 'backup' and pid not in (
          select active_pid from pg_replication_slots where active and slot_type = 'logical'
        )) as standbys,
       case
         when current_setting('archive_mode') = 'off' then 'off'
         when concat(current_setting('archive_command'), current_setting('archive_library', true)) = ''
           then 'unconfigured'
         when exists (select from pg_ls_archive_statusdir(), pg_stat_archiver
                      where name = last_failed_wal || '.ready') then 'failing'
         else 'working'
       end as archiving`,
  );
  return { ...state, slots };
}

export async function countSegments(
  server: Connection,
  segmentSize: number,
): Promise<SegmentCount> {
  const { currentSegment, names } = await queryRow<{ currentSegment: string; names: string }>(
    server,
    `select pg_walfile_name(pg_current_wal_insert_lsn()) as "currentSegment",
       (select string_agg(name, '/') from pg_ls_waldir()) as names`,
  );
  const current = segmentNumber(currentSegment, segmentSize);
  const timeline = timelineOf(currentSegment, segmentSize);
  const numbers = names
    .split("/")
    .filter((name) => isSegmentName(name) && timelineOf(name, segmentSize) === timeline)
    .map((name) => segmentNumber(name, segmentSize));
  return {
    currentSegment,
    used: numbers.filter((segment) => segment < current).length,
    reserve: numbers.filter((segment) => segment > current).length,
  };
}

/** Who still needs WAL from before `lsn`, in words. Logical slots move only after a checkpoint. */
export async function stillNeeding(server: Connection, lsn: string): Promise<string[]> {
  const rows = await server.query<{ who: string }>(
    `select 'the archiver' as who from pg_ls_archive_statusdir()
       where current_setting('archive_mode') <> 'off' and name ~ '^[0-9A-F]{24}[.]ready$'
         and name collate "C" < pg_walfile_name($1::pg_lsn) || '.x'
     union select 'standby "' || application_name || '"' from pg_stat_replication
       where write_lsn < $1::pg_lsn
     union select 'slot "' || slot_name || '"' from pg_replication_slots
       where slot_type = 'physical' and restart_lsn < $1::pg_lsn
         and active_pid is distinct from pg_backend_pid()
     order by 1`,
    [lsn],
  );
  return rows.map(({ who }) => who);
}

/**
 * Keeps the server from recycling anything while `work` runs, with a temporary slot that ends with
 * the session at the latest. Goes without where no slot can be had, or where max_slot_wal_keep_size
 * could invalidate it, which would end the session.
 */
export async function holdingWal<T>(server: Connection, work: () => Promise<T>): Promise<T> {
  const [slot] = await server.query<{ name: string }>(
    `select (pg_create_physical_replication_slot('walahead_' || pg_backend_pid(), true, true)).slot_name
       as name
     from pg_roles
     where rolname = current_user and (rolsuper or rolreplication)
       and current_setting('wal_level') <> 'minimal'
       and current_setting('max_slot_wal_keep_size') = '-1'
       and current_setting('max_replication_slots')::int > (select count(*) from pg_replication_slots)`,
  );
  const result = await work();
  if (slot) await server.query("select pg_drop_replication_slot($1)", [slot.name]);
  return result;
}
