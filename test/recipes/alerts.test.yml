# For `promtool test rules`. In each case "bad" must alert, and the servers that resemble it must not.
rule_files:
  - ../../examples/monitoring/walahead-alerts.yml
  - ../../examples/monitoring/walahead-backup-alerts.yml
tests:
  - name: a stopped server, and one with no data directory
    interval: 1m
    input_series:
      - { series: 'walahead_server_state{instance="bad", state="stopped"}', values: 1x70 }
      - { series: 'walahead_timeline{instance="bad"}', values: 1x70 }
      - { series: 'walahead_server_state{instance="restarted", state="stopped"}', values: 1x3 0x66 }
      - { series: 'walahead_timeline{instance="restarted"}', values: 1x70 }
      - { series: 'walahead_server_state{instance="cloning", state="stopped"}', values: 1x70 }
      - { series: 'walahead_timeline{instance="cloning"}', values: 0x70 }
      - { series: 'walahead_warning{instance="cloning", kind="failure"}', values: 1x70 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - { labels: '{alertname="WalaheadServerStopped", instance="bad"}', value: 1 }
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="WalaheadServerStopped", instance="bad"}', value: 1 }
          - { labels: '{alertname="WalaheadNoDataDirectory", instance="cloning"}', value: 1 }

  - name: replay that does not move gives one alert, for its cause
    interval: 1m
    input_series:
      - { series: 'walahead_replay_lsn_bytes{instance="bad"}', values: 9x30 }
      - { series: 'walahead_phase{instance="bad", phase="redo"}', values: 1x30 }
      - { series: 'walahead_cause{instance="bad", cause="archive"}', values: 1x30 }
      - { series: 'walahead_replay_lsn_bytes{instance="slow"}', values: 9+1x30 }
      - { series: 'walahead_phase{instance="slow", phase="redo"}', values: 1x30 }
      - { series: 'walahead_replay_lsn_bytes{instance="idle"}', values: 9x30 }
      - { series: 'walahead_phase{instance="idle", phase="redo"}', values: 1x30 }
      - { series: 'walahead_cause{instance="idle", cause="caught-up"}', values: 1x30 }
      - { series: 'walahead_replay_lsn_bytes{instance="hidden"}', values: 9x30 }
      - { series: 'walahead_phase{instance="hidden", phase="redo"}', values: 1x30 }
      - { series: 'walahead_position_source{instance="hidden", source="control"}', values: 1x30 }
      - { series: 'walahead_replay_lsn_bytes{instance="synced"}', values: 9x30 }
      - { series: 'walahead_phase{instance="synced", phase="redo"}', values: 0x20 1x9 }
      - { series: 'walahead_replay_lsn_bytes{instance="cut-off"}', values: 9x30 }
      - { series: 'walahead_phase{instance="cut-off", phase="redo"}', values: 1x30 }
      - { series: 'walahead_cause{instance="cut-off", cause="not-streaming"}', values: 1x27 0 1 1 }
      - { series: 'walahead_replay_lsn_bytes{instance="blocked"}', values: 9x30 }
      - { series: 'walahead_phase{instance="blocked", phase="redo"}', values: 1x30 }
      - { series: 'walahead_cause{instance="blocked", cause="conflict"}', values: 1x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="WalaheadReplayStalled", instance="bad"}', value: 1 }
          - { labels: '{alertname="WalaheadNotStreaming", instance="cut-off"}', value: 1 }
          - { labels: '{alertname="WalaheadReplayBlocked", instance="blocked"}', value: 1 }

  - name: lag and time left
    interval: 1m
    input_series:
      - { series: 'walahead_replay_lag_bytes{instance="bad"}', values: 1073741824+35791394x30 }
      - { series: 'walahead_eta_seconds{instance="bad"}', values: 7200-60x30 }
      - { series: 'walahead_replay_lag_bytes{instance="closing"}', values: 9000000000-1000000x30 }
      - { series: 'walahead_eta_seconds{instance="closing"}', values: 3000-60x30 }
      - { series: 'walahead_replay_lag_bytes{instance="small"}', values: 0+1000000x30 }
      - {
          series: 'walahead_replay_lag_bytes{instance="unknown"}',
          values: _x20 NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN,
        }
      - {
          series: 'walahead_eta_seconds{instance="unknown"}',
          values: _x20 NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN,
        }
      - { series: 'walahead_replay_lag_bytes{instance="delayed"}', values: 2000000000+1000000x30 }
      - { series: 'walahead_eta_seconds{instance="delayed"}', values: 3600x30 }
      - { series: 'walahead_cause{instance="delayed", cause="apply-delay"}', values: 1x25 0x4 }
    alert_rule_test:
      - alertname: WalaheadFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations:
              summary: bad has 2GiB to replay, and it is growing
              description: >-
                A failover to it would have to replay that first, and its pg_wal is filling. Run
                "walahead status" there for the cause and the remedy.
      - alertname: WalaheadLongRecovery
        eval_time: 30m
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations:
              summary: bad needs 1h 30m 0s more to open or catch up
              description: Do not restart it, which would repeat the replay. "walahead status" says what would help.

  - name: the archive, and follow itself
    interval: 1m
    input_series:
      - { series: 'walahead_restore_wait_seconds_total{instance="bad"}', values: 0+50x40 }
      - { series: 'walahead_restore_wait_seconds_total{instance="fast"}', values: 0+5x40 }
      - { series: 'walahead_timeline{instance="bad"}', values: 1x40 }
      - { series: 'walahead_warning{instance="bad", kind="failure"}', values: 1x40 }
      - { series: 'walahead_warning{instance="small", kind="evictions"}', values: 1x40 }
      - { series: 'walahead_warning{instance="fast", kind="evictions"}', values: 0x30 1x9 }
      - { series: 'up{instance="gone", job="walahead"}', values: 1x30 0x9 }
      - { series: 'up{instance="other", job="node"}', values: 0x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="WalaheadSlowArchive", instance="bad"}', value: 1 }
          - { labels: '{alertname="WalaheadReadAheadFailing", instance="bad"}', value: 1 }
          - { labels: '{alertname="WalaheadHindered", instance="small"}', value: 1 }
          - { labels: '{alertname="WalaheadFollowDown", instance="gone"}', value: 1 }

  - name: backups
    interval: 1h
    input_series:
      - { series: 'walahead_verify_ok{instance="bad", backup="/b"}', values: 1x28 0x2 }
      - { series: 'walahead_verify_ok{instance="mended", backup="/b"}', values: 0x28 1x2 }
      - { series: 'walahead_verify_timestamp_seconds{instance="stuck", backup="/b"}', values: 0x30 }
      - {
          series: 'walahead_verify_timestamp_seconds{instance="daily", backup="/b"}',
          values: 0x23 86400x7,
        }
    promql_expr_test:
      - expr: *firing
        eval_time: 30h
        exp_samples:
          - { labels: '{alertname="WalaheadBackupNotRestorable", instance="bad"}', value: 1 }
          - { labels: '{alertname="WalaheadBackupNotChecked", instance="stuck"}', value: 1 }
