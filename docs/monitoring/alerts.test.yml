# For `promtool test rules`. Each alert has a case in which it fires, and a near one in which it
# does not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: up{job="xce",instance="a"}
        values: 0x120
    alert_rule_test:
      - alertname: XceScrapeDown
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, severity: critical}
            exp_annotations:
              summary: >-
                No API server of xce can be scraped, so no other alert can fire.
              description: >-
                Read the error on the Targets page of Prometheus. Start `xce api`, or replace an
                expired token with `xce token create`.
  - interval: 1m
    input_series:
      - series: up{job="xce",instance="a"}
        values: 0x120
      - series: up{job="xce",instance="b"}
        values: 1x120
      - series: up{job="other",instance="c"}
        values: 0x120
    alert_rule_test: [{alertname: XceScrapeDown, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_scrape_complete{job="xce",instance="a"}
        values: 0x120
      - series: xce_has_primary{job="xce",instance="a"}
        values: 1x120
    alert_rule_test:
      - alertname: XceScrapeIncomplete
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, severity: warning}
            exp_annotations:
              summary: >-
                The primary of xce does not list its workers in time.
              description: >-
                Time `xce workers`, and look at the CPU use and the loop lag of the primary.
  - interval: 1m
    input_series:
      - series: xce_scrape_complete{job="xce",instance="a"}
        values: 0x120
      - series: xce_has_primary{job="xce",instance="a"}
        values: 0x120
    alert_rule_test: [{alertname: XceScrapeIncomplete, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_has_primary{job="xce",instance="a"}
        values: 0x120
    alert_rule_test:
      - alertname: XceNoPrimary
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, severity: critical}
            exp_annotations:
              summary: >-
                xce has no primary. Running jobs go on, and nothing else does.
              description: >-
                Run `xce ctrlstatus`, and start or reconnect controllers until a majority is up.
                If their disks are lost, see "When the quorum is gone" in the runbook.
  - interval: 1m
    input_series:
      - series: xce_has_primary{job="xce",instance="a"}
        values: 1x89 0
    alert_rule_test: [{alertname: XceNoPrimary, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_controller_up{job="xce",instance="a",controller="c2"}
        values: 0x120
    alert_rule_test:
      - alertname: XceControllerDown
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, controller: c2, severity: warning}
            exp_annotations:
              summary: >-
                Controller c2 does not answer.
              description: >-
                Start or reconnect it: `xce ctrlstatus` says what it does. If it is gone for good,
                run `xce cluster remove` and add another.
  - interval: 1m
    input_series:
      - series: xce_controller_up{job="xce",instance="a",controller="c2"}
        values: 0x120
      - series: xce_controller_up{job="xce",instance="b",controller="c2"}
        values: 1x120
    alert_rule_test: [{alertname: XceControllerDown, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_controller_fenced{job="xce",instance="a",controller="c2"}
        values: 1x120
    alert_rule_test:
      - alertname: XceControllerFenced
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, controller: c2, severity: warning}
            exp_annotations:
              summary: >-
                Controller c2 is fenced.
              description: >-
                `xce ctrlstatus` gives the reason. Check its disk, and its links to the other
                controllers.
  - interval: 1m
    input_series:
      - series: xce_controller_fenced{job="xce",instance="a",controller="c2"}
        values: 0x120
    alert_rule_test: [{alertname: XceControllerFenced, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_controller_lag_entries{job="xce",instance="a",controller="c2"}
        values: 1001x120
    alert_rule_test:
      - alertname: XceControllerLagging
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, controller: c2, severity: warning}
            exp_annotations:
              summary: >-
                Controller c2 is over 1,000 entries behind.
              description: >-
                Check its disk, its CPU and its link to the primary. One that was just added
                catches up by itself.
  - interval: 1m
    input_series:
      - series: xce_controller_lag_entries{job="xce",instance="a",controller="c2"}
        values: 1000x120
    alert_rule_test: [{alertname: XceControllerLagging, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_controller_elections_total{job="xce",instance="a",controller="c2"}
        values: 1x79 2+1x10
    alert_rule_test:
      - alertname: XceFrequentElections
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, severity: warning}
            exp_annotations:
              summary: >-
                xce has had over 4 elections in 15 minutes.
              description: >-
                Read in the controllers' logs why each primary stepped down, and look for slow
                syncs, stalls and lost packets.
  - interval: 1m
    input_series:
      - series: xce_controller_elections_total{job="xce",instance="a",controller="c2"}
        values: 9x85 10x40
    alert_rule_test: [{alertname: XceFrequentElections, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_controller_slow_syncs_total{job="xce",instance="a",controller="c2"}
        values: 0+11x120
      - series: xce_controller_sync_duration_seconds_count{job="xce",instance="a",controller="c2"}
        values: 0+100x120
    alert_rule_test:
      - alertname: XceSlowSyncs
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, controller: c2, severity: warning}
            exp_annotations:
              summary: >-
                Over 10% of the syncs of c2 take longer than sync_timeout.
              description: >-
                Give its data directory a local disk that nothing else keeps busy. `xce doctor`
                measures one.
  - interval: 1m
    input_series:
      - series: xce_controller_slow_syncs_total{job="xce",instance="a",controller="c2"}
        values: 0+9x120
      - series: xce_controller_sync_duration_seconds_count{job="xce",instance="a",controller="c2"}
        values: 0+100x120
    alert_rule_test: [{alertname: XceSlowSyncs, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_controller_stalls_total{job="xce",instance="a",controller="c2"}
        values: 0+1x120
    alert_rule_test:
      - alertname: XceControllerStalls
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, controller: c2, severity: warning}
            exp_annotations:
              summary: >-
                Controller c2 has stalled over 5 times in 10 minutes.
              description: >-
                Look for swapping, a CPU quota or busy neighbours on its host. If it is the
                primary, `xce cluster transfer` moves that role.
  - interval: 1m
    input_series:
      - series: xce_controller_stalls_total{job="xce",instance="a",controller="c2"}
        values: 50x85 52x40
    alert_rule_test: [{alertname: XceControllerStalls, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_controller_clock_skew_seconds{job="xce",instance="a",controller="c2"}
        values: -3x120
    alert_rule_test:
      - alertname: XceClockSkew
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, controller: c2, severity: warning}
            exp_annotations:
              summary: >-
                The clock of c2 is over 2 s from the API server's.
              description: >-
                Check NTP on its host. If every controller is named, check it on the API server's.
  - interval: 1m
    input_series:
      - series: xce_controller_clock_skew_seconds{job="xce",instance="a",controller="c2"}
        values: -1x120
    alert_rule_test: [{alertname: XceClockSkew, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_workers{job="xce",instance="a",state="unavailable"}
        values: 3x120
    alert_rule_test:
      - alertname: XceWorkersUnavailable
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, severity: warning}
            exp_annotations:
              summary: >-
                Workers of xce are silent: 3.
              description: >-
                `xce workers` names them. Start `xce worker` on each, or check its link to the
                controllers.
  - interval: 1m
    input_series:
      - series: xce_workers{job="xce",instance="a",state="unavailable"}
        values: 0x120
      - series: xce_workers{job="xce",instance="a",state="closed"}
        values: 3x120
    alert_rule_test: [{alertname: XceWorkersUnavailable, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_controller_role{job="xce",instance="a",controller="c2",role="primary"}
        values: 1x120
      - series: xce_job_wait_seconds_bucket{job="xce",instance="a",controller="c2",le="3600.0"}
        values: 0+8x120
      - series: xce_job_wait_seconds_count{job="xce",instance="a",controller="c2"}
        values: 0+10x120
    alert_rule_test:
      - alertname: XceJobsWaitLong
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, severity: warning}
            exp_annotations:
              summary: >-
                Over 10% of the jobs that start in xce have waited over an hour.
              description: >-
                Run `xce why` on a pending job, and see `xce limits` for a limit that is full.
  - interval: 1m
    input_series:
      - series: xce_controller_role{job="xce",instance="a",controller="c2",role="primary"}
        values: 1x120
      - series: xce_job_wait_seconds_bucket{job="xce",instance="a",controller="c2",le="3600.0"}
        values: 0+19x120
      - series: xce_job_wait_seconds_count{job="xce",instance="a",controller="c2"}
        values: 0+20x120
    alert_rule_test: [{alertname: XceJobsWaitLong, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_jobs{job="xce",instance="a",queue="normal",state="pending"}
        values: 5x120
      - series: xce_jobs{job="xce",instance="a",queue="normal",state="running"}
        values: 0x120
      - series: xce_queue_active{job="xce",instance="a",queue="normal"}
        values: 1x120
    alert_rule_test:
      - alertname: XceQueueStuck
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, queue: normal, severity: warning}
            exp_annotations:
              summary: >-
                Queue normal has had pending jobs and no running one for an hour.
              description: >-
                Run `xce why` on a job from `xce jobs --state pending --queue normal`.
  - interval: 1m
    input_series:
      - series: xce_jobs{job="xce",instance="a",queue="normal",state="pending"}
        values: 5x120
      - series: xce_jobs{job="xce",instance="a",queue="normal",state="running"}
        values: 0x59 1 0x60
      - series: xce_queue_active{job="xce",instance="a",queue="normal"}
        values: 1x120
    alert_rule_test: [{alertname: XceQueueStuck, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_service_instances{job="xce",instance="a",owner="ana",environment="prod",service="web",state="running"}
        values: 1x120
      - series: xce_service_instances{job="xce",instance="a",owner="ana",environment="prod",service="web",state="stopped"}
        values: 0x120
      - series: xce_service_minimum_instances{job="xce",instance="a",owner="ana",environment="prod",service="web"}
        values: 2x120
    alert_rule_test:
      - alertname: XceServiceBelowMinimum
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, owner: ana, environment: prod, service: web, severity: warning}
            exp_annotations:
              summary: >-
                Service web of ana is below its minimum.
              description: >-
                `xce service show ana/prod/web` gives each instance's reason.
  - interval: 1m
    input_series:
      - series: xce_service_instances{job="xce",instance="a",owner="ana",environment="prod",service="web",state="running"}
        values: 1x120
      - series: xce_service_instances{job="xce",instance="a",owner="ana",environment="prod",service="web",state="stopped"}
        values: 2x120
      - series: xce_service_minimum_instances{job="xce",instance="a",owner="ana",environment="prod",service="web"}
        values: 2x120
    alert_rule_test: [{alertname: XceServiceBelowMinimum, eval_time: 90m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - series: xce_expiry_timestamp_seconds{job="xce",instance="a",what="the cluster's certificate"}
        values: 864000x120
    alert_rule_test:
      - alertname: XceCredentialExpires
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: xce, what: the cluster's certificate, severity: warning}
            exp_annotations:
              summary: >-
                Within 14 days, the cluster's certificate expires.
              description: >-
                Replace it with `xce certificate` or `xce token create`: see "Replacing secrets"
                in the page on security.
  - interval: 1m
    input_series:
      - series: xce_expiry_timestamp_seconds{job="xce",instance="a",what="the cluster's certificate"}
        values: 2592000x120
    alert_rule_test: [{alertname: XceCredentialExpires, eval_time: 90m, exp_alerts: []}]
