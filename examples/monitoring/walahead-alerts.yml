# Prometheus alerts on the metrics of `walahead follow`, scraped as the job "walahead".
# An unknown figure is NaN, which is neither above nor below any threshold.
groups:
  - name: walahead-recovery
    rules:
      - alert: WalaheadServerStopped
        expr: walahead_server_state{state="stopped"} == 1 and ignoring (state) walahead_timeline > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "PostgreSQL is not running on {{ $labels.instance }}"
          description: The end of the server's log says why. Follow goes on by itself once it starts.

      # With a restore_command, the cause is "archive" each time that it is tried.
      - alert: WalaheadNotStreaming
        expr: max_over_time(walahead_cause{cause="not-streaming"}[2m]) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The standby {{ $labels.instance }} receives no WAL"
          description: >-
            It is getting out of date, though it shows no lag. Check the primary, primary_conninfo
            and the replication slot; the standby's log has the error.

      # pg_control gives no position that moves, and a sync or a checkpoint replays nothing.
      - alert: WalaheadReplayStalled
        expr: |
          changes(walahead_replay_lsn_bytes[15m]) == 0
            and ignoring (phase) min_over_time(walahead_phase{phase="redo"}[15m]) == 1
            unless ignoring (source) walahead_position_source{source="control"} == 1
            unless ignoring (cause) max_over_time(walahead_cause{
              cause=~"caught-up|apply-delay|not-streaming|conflict|pause|frozen"
            }[2m]) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Replay stands still on {{ $labels.instance }}"
          description: >-
            Run "walahead status" there. Look for a restore_command that hangs, a segment that the
            archive lacks, or a disk that does not answer. A restart would repeat the replay.

      - alert: WalaheadReplayBlocked
        expr: avg_over_time(walahead_cause{cause=~"conflict|pause|frozen"}[2m]) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Replay is blocked on {{ $labels.instance }}: {{ $labels.cause }}"
          description: Run "walahead status" there. It names the process to blame, and the remedy.

      - alert: WalaheadFallingBehind
        expr: |
          walahead_replay_lag_bytes > 2^30
            and walahead_replay_lag_bytes > walahead_replay_lag_bytes offset 10m
            unless ignoring (cause) max_over_time(walahead_cause{cause="apply-delay"}[10m]) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B to replay, and it is growing"
          description: >-
            A failover to it would have to replay that first, and its pg_wal is filling. Run
            "walahead status" there for the cause and the remedy.

      - alert: WalaheadLongRecovery
        expr: |
          walahead_eta_seconds > 30 * 60
            unless ignoring (cause) max_over_time(walahead_cause{cause="apply-delay"}[10m]) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} needs {{ $value | humanizeDuration }} more to open or catch up"
          description: Do not restart it, which would repeat the replay. "walahead status" says what would help.

      - alert: WalaheadSlowArchive
        expr: rate(walahead_restore_wait_seconds_total[5m]) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} waits for its archive {{ $value | humanizePercentage }} of the time"
          description: >-
            Raise --jobs of walahead-restore if that many fetches are running. If fetches fail, the
            archive may be limiting requests.

  - name: walahead-follow
    rules:
      # Make this longer than a clone of your cluster takes.
      - alert: WalaheadNoDataDirectory
        expr: walahead_timeline == 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no data directory that can be read"
          description: >-
            A clone or a restore has not finished, a volume is not mounted, or --pgdata is wrong.
            The log of follow says what it finds there.

      - alert: WalaheadReadAheadFailing
        expr: |
          walahead_warning{kind=~"failure|restore-failing"} == 1
            and ignoring (kind) walahead_timeline > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Reading ahead fails on {{ $labels.instance }}: {{ $labels.kind }}"
          description: >-
            The log of follow has the error. If a file is damaged or missing, the server may stop
            when it gets there.

      - alert: WalaheadFollowDown
        expr: up{job="walahead"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "walahead follow does not answer on {{ $labels.instance }}"
          description: >-
            Nothing reads ahead there, and the other alerts cannot fire. If recovery_prefetch was
            turned off for it, start it again or turn that back on.

      - alert: WalaheadHindered
        expr: walahead_warning{kind!~"failure|restore-failing"} == 1
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "walahead follow could help more on {{ $labels.instance }}: {{ $labels.kind }}"
          description: The warning in its log says what to change.
