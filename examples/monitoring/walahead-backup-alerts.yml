# Prometheus rules for the file that `walahead verify --metrics-file` writes. docs/recipes.md says how
# to use them.
groups:
  - name: walahead-backups
    rules:
      - alert: WalaheadBackupNotRestorable
        expr: walahead_verify_ok == 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.backup }} on {{ $labels.instance }} cannot be restored as it should"
          description: Run "walahead verify" on it there. It names each problem, and what to do.

      - alert: WalaheadBackupNotChecked
        expr: time() - walahead_verify_timestamp_seconds > 26 * 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.backup }} on {{ $labels.instance }} has not been checked for over a day"
          description: Its last result may no longer hold. See why the cron job does not finish.
