# Prometheus alerts for dorisync; see monitoring.md in the docs. They expect a scrape job called dorisync.
# Each rule drops the instance, so that an alert outlasts its job's move to another node.
# An action is for pasting into a shell, so it puts a backslash before each sign in a job's name.
groups:
  - name: dorisync
    rules:
      - alert: DorisyncDown
        expr: up{job="dorisync"} == 0 or absent(up{job="dorisync"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A dorisync node does not answer, or cannot read its store"
          action: "See the log of the node, and run: dorisync list"

      - alert: DorisyncJobStalled
        expr: max without (instance, health, kind) (dorisync_job_health{health="stalled"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.name }} is stalled"
          action: 'dorisync status {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncJobDegraded
        expr: max without (instance, health, kind) (dorisync_job_health{health="degraded"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.name }} waits for the operator"
          action: 'dorisync status {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncJobPaused
        expr: max without (instance, health, kind) (dorisync_job_health{health="paused"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.name }} has been paused for an hour"
          action: 'dorisync resume {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncCopyTakesLong
        expr: max without (instance, health, kind) (dorisync_job_health{health=~"copying|repairing"})
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.name }} has been copying for six hours"
          action: 'dorisync status {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncLagHigh
        expr: |
          max without (instance, health, kind) (dorisync_job_lag_seconds - dorisync_job_delay_seconds) > 300
          and max without (instance, health, kind) (dorisync_job_health{health=~"streaming|delayed|repairing"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.name }} is {{ $value | humanizeDuration }} further behind than it should be"
          action: 'dorisync status {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncLagUnknown
        expr: |
          max without (instance, health, kind) (dorisync_job_health{health=~"streaming|delayed"})
          unless max without (instance, health, kind) (dorisync_job_lag_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.name }} gets no lag from its source"
          action: 'dorisync check {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncBinlogRunningOut
        expr: |
          max without (instance, health, kind) (dorisync_job_binlog_left_seconds < dorisync_job_lag_seconds / 2)
          unless max without (instance, health, kind) (dorisync_job_health{health=~"stopped|finished|at_mark"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.name }} loses unread binlog in {{ $value | humanizeDuration }}"
          action: 'Have the source keep its binlog for longer, and run: dorisync status {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncWALRetained
        expr: max without (instance, health, kind) (dorisync_job_retained_wal_bytes) > 10 * 1024^3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.name }} holds {{ $value | humanize1024 }}B of WAL on its source"
          action: 'dorisync status {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncRecopiesRepeat
        expr: sum without (instance, cause) (increase(dorisync_job_recopies_total{cause=~"drift|binlog_lost|verify"}[1h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.name }} keeps repairing its target"
          action: 'dorisync status {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncTargetDiffers
        expr: max without (instance, health, kind) (dorisync_verify_differences) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.name }} has a target that differs from its source"
          action: 'dorisync repair {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncNotVerified
        expr: |
          max without (instance, health, kind) (dorisync_job_health{health="streaming"})
          unless time() - max without (instance, health, kind) (dorisync_verify_equal_timestamp_seconds) < 8 * 86400
        for: 2h
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.name }} has not been proved equal for over a week, or ever"
          action: 'dorisync verify {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncUnfitValues
        expr: max without (instance, health, kind) (delta(dorisync_job_unfit_values[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.name }} changes or leaves out values that Doris cannot hold"
          action: 'dorisync status {{ $labels.name | reReplaceAll `[^\pL\pN_./:-]` `\$0` }}'

      - alert: DorisyncJobNotTakenOver
        expr: max without (instance, health, kind) (ccr_job_not_taken_over)
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.name }} was not taken over from ccr-syncer"
          action: "dorisync list"
