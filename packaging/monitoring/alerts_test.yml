# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a node that stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="dorisync",instance="a"}', values: 1 0x5}
      - {series: 'up{job="dorisync",instance="b"}', values: 1x6}
    alert_rule_test:
      - {eval_time: 2m, alertname: DorisyncDown, exp_alerts: []}
      - eval_time: 4m
        alertname: DorisyncDown
        exp_alerts:
          - exp_labels: {job: dorisync, instance: a, severity: critical}
            exp_annotations: {summary: "A dorisync node does not answer, or cannot read its store", action: "See the log of the node, and run: dorisync list"}

  - name: no node is scraped at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: DorisyncDown
        exp_alerts:
          - exp_labels: {job: dorisync, severity: critical}
            exp_annotations: {summary: "A dorisync node does not answer, or cannot read its store", action: "See the log of the node, and run: dorisync list"}

  - name: a stall outlasts a move, and a short one is no alert
    interval: 1m
    input_series:
      - {series: 'dorisync_job_health{name="moved",health="stalled",kind="doris",instance="a"}', values: 1 1 stale}
      - {series: 'dorisync_job_health{name="moved",health="stalled",kind="doris",instance="b"}', values: _ _ 1 1}
      - {series: 'dorisync_job_health{name="short",health="stalled",kind="doris",instance="a"}', values: 1 stale}
      - {series: 'dorisync_job_health{name="halted",health="degraded",kind="doris",instance="a"}', values: 1x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: DorisyncJobStalled
        exp_alerts:
          - exp_labels: {name: moved, severity: critical}
            exp_annotations: {summary: "Job moved is stalled", action: "dorisync status moved"}
      - eval_time: 2m
        alertname: DorisyncJobDegraded
        exp_alerts:
          - exp_labels: {name: halted, severity: critical}
            exp_annotations: {summary: "Job halted waits for the operator", action: "dorisync status halted"}

  - name: a long pause and a long copy
    interval: 1m
    input_series:
      - {series: 'dorisync_job_health{name="idle",health="paused",kind="doris",instance="a"}', values: 1x400}
      - {series: 'dorisync_job_health{name="big",health="copying",kind="doris",instance="a"}', values: 1x200 stale}
      - {series: 'dorisync_job_health{name="big",health="repairing",kind="doris",instance="a"}', values: _x201 1x200}
    alert_rule_test:
      - {eval_time: 59m, alertname: DorisyncJobPaused, exp_alerts: []}
      - eval_time: 61m
        alertname: DorisyncJobPaused
        exp_alerts:
          - exp_labels: {name: idle, severity: warning}
            exp_annotations: {summary: "Job idle has been paused for an hour", action: "dorisync resume idle"}
      - {eval_time: 359m, alertname: DorisyncCopyTakesLong, exp_alerts: []}
      - eval_time: 361m
        alertname: DorisyncCopyTakesLong
        exp_alerts:
          - exp_labels: {name: big, severity: warning}
            exp_annotations: {summary: "Job big has been copying for six hours", action: "dorisync status big"}

  - name: lag counts beyond the delay, and not in the first copy
    interval: 1m
    input_series:
      - {series: 'dorisync_job_health{name="slow",health="streaming",kind="doris",instance="a"}', values: 1x12}
      - {series: 'dorisync_job_lag_seconds{name="slow",instance="a"}', values: 600x12}
      - {series: 'dorisync_job_delay_seconds{name="slow",instance="a"}', values: 0x12}
      - {series: 'dorisync_job_health{name="late",health="delayed",kind="doris",instance="a"}', values: 1x12}
      - {series: 'dorisync_job_lag_seconds{name="late",instance="a"}', values: 3610x12}
      - {series: 'dorisync_job_delay_seconds{name="late",instance="a"}', values: 3600x12}
      - {series: 'dorisync_job_health{name="new",health="copying",kind="doris",instance="a"}', values: 1x12}
      - {series: 'dorisync_job_lag_seconds{name="new",instance="a"}', values: 900x12}
      - {series: 'dorisync_job_delay_seconds{name="new",instance="a"}', values: 0x12}
      - {series: 'dorisync_job_health{name="silent",health="streaming",kind="doris",instance="a"}', values: 1x12}
      - {series: 'dorisync_job_delay_seconds{name="silent",instance="a"}', values: 0x12}
    alert_rule_test:
      - eval_time: 6m
        alertname: DorisyncLagHigh
        exp_alerts:
          - exp_labels: {name: slow, severity: warning}
            exp_annotations: {summary: "Job slow is 10m 0s further behind than it should be", action: "dorisync status slow"}
      - eval_time: 11m
        alertname: DorisyncLagUnknown
        exp_alerts:
          - exp_labels: {name: silent, severity: warning}
            exp_annotations: {summary: "Job silent gets no lag from its source", action: "dorisync check silent"}

  - name: binlog runs out only for a job that is behind and needs it
    interval: 1m
    input_series:
      - {series: 'dorisync_job_health{name="idle",health="paused",kind="doris",instance="a"}', values: 1x6}
      - {series: 'dorisync_job_lag_seconds{name="idle",instance="a"}', values: 79200x6}
      - {series: 'dorisync_job_binlog_left_seconds{name="idle",instance="a"}', values: 7200x6}
      - {series: 'dorisync_job_health{name="brief",health="streaming",kind="doris",instance="a"}', values: 1x6}
      - {series: 'dorisync_job_lag_seconds{name="brief",instance="a"}', values: 0x6}
      - {series: 'dorisync_job_binlog_left_seconds{name="brief",instance="a"}', values: 600x6}
      - {series: 'dorisync_job_health{name="promoted",health="stopped",kind="doris",instance="a"}', values: 1x6}
      - {series: 'dorisync_job_lag_seconds{name="promoted",instance="a"}', values: 86400x6}
      - {series: 'dorisync_job_binlog_left_seconds{name="promoted",instance="a"}', values: 0x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: DorisyncBinlogRunningOut
        exp_alerts:
          - exp_labels: {name: idle, severity: critical}
            exp_annotations: {summary: "Job idle loses unread binlog in 2h 0m 0s", action: "Have the source keep its binlog for longer, and run: dorisync status idle"}

  - name: retained WAL
    interval: 1m
    input_series:
      - {series: 'dorisync_job_retained_wal_bytes{name="much",instance="a"}', values: 21474836480x16}
      - {series: 'dorisync_job_retained_wal_bytes{name="little",instance="a"}', values: 1073741824x16}
    alert_rule_test:
      - eval_time: 16m
        alertname: DorisyncWALRetained
        exp_alerts:
          - exp_labels: {name: much, severity: warning}
            exp_annotations: {summary: "Job much holds 20GiB of WAL on its source", action: "dorisync status much"}

  - name: only unplanned recopies count
    interval: 1m
    input_series:
      - {series: 'dorisync_job_recopies_total{name="loop",cause="drift",instance="a"}', values: 0x5 2x5 4x5}
      - {series: 'dorisync_job_recopies_total{name="once",cause="drift",instance="a"}', values: 0x5 1x11}
      - {series: 'dorisync_job_recopies_total{name="planned",cause="change",instance="a"}', values: 0+1x17}
    alert_rule_test:
      - eval_time: 17m
        alertname: DorisyncRecopiesRepeat
        exp_alerts:
          - exp_labels: {name: loop, severity: warning}
            exp_annotations: {summary: "Job loop keeps repairing its target", action: "dorisync status loop"}

  - name: differences, unfit values and a job left behind
    interval: 1m
    input_series:
      - {series: 'dorisync_verify_differences{name="wrong",instance="a"}', values: 2x6}
      - {series: 'dorisync_verify_differences{name="right",instance="a"}', values: 0x6}
      - {series: 'dorisync_job_unfit_values{name="dirty",instance="a"}', values: 5+1x6}
      - {series: 'dorisync_job_unfit_values{name="was",instance="a"}', values: 5x6}
      - {series: 'ccr_job_not_taken_over{name="old",instance="a"}', values: 1x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: DorisyncTargetDiffers
        exp_alerts:
          - exp_labels: {name: wrong, severity: critical}
            exp_annotations: {summary: "Job wrong has a target that differs from its source", action: "dorisync repair wrong"}
      - eval_time: 6m
        alertname: DorisyncUnfitValues
        exp_alerts:
          - exp_labels: {name: dirty, severity: info}
            exp_annotations: {summary: "Job dirty changes or leaves out values that Doris cannot hold", action: "dorisync status dirty"}
      - eval_time: 1m
        alertname: DorisyncJobNotTakenOver
        exp_alerts:
          - exp_labels: {name: old, severity: critical}
            exp_annotations: {summary: "Job old was not taken over from ccr-syncer", action: "dorisync list"}

  - name: a job that was never verified, or long ago
    interval: 1m
    input_series:
      - {series: 'dorisync_job_health{name="never",health="streaming",kind="doris",instance="a"}', values: 1x121}
      - {series: 'dorisync_job_health{name="fresh",health="streaming",kind="doris",instance="a"}', values: 1x121}
      - {series: 'dorisync_verify_equal_timestamp_seconds{name="fresh",instance="a"}', values: 0x121}
      - {series: 'dorisync_job_health{name="stale",health="streaming",kind="doris",instance="a"}', values: 1x121}
      - {series: 'dorisync_verify_equal_timestamp_seconds{name="stale",instance="a"}', values: -700000x121}
    alert_rule_test:
      - eval_time: 121m
        alertname: DorisyncNotVerified
        exp_alerts:
          - exp_labels: {name: never, severity: info}
            exp_annotations: {summary: "Job never has not been proved equal for over a week, or ever", action: "dorisync verify never"}
          - exp_labels: {name: stale, severity: info}
            exp_annotations: {summary: "Job stale has not been proved equal for over a week, or ever", action: "dorisync verify stale"}

  - name: a name stays one word in a shell
    interval: 1m
    input_series:
      - {series: 'dorisync_job_health{name="café $(id); x",health="stalled",kind="doris",instance="a"}', values: 1x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: DorisyncJobStalled
        exp_alerts:
          - exp_labels: {name: café $(id); x, severity: critical}
            exp_annotations: {summary: "Job café $(id); x is stalled", action: 'dorisync status café\ \$\(id\)\;\ x'}
