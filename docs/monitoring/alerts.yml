# Give each cluster one scrape job whose name starts with "xce". It may list several API servers,
# which all tell of the whole cluster, so every rule takes one answer for each job.
groups:
  - name: xce
    rules:
      - alert: XceScrapeDown
        expr: max by (job) (up{job=~"xce.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            No API server of {{ $labels.job }} can be scraped, so no other alert can fire.
          description: >-
            Read the error on the Targets page of Prometheus. Start `xce api`, or replace an
            expired token with `xce token create`.

      - alert: XceScrapeIncomplete
        expr: |
          max by (job) (xce_scrape_complete) == 0
          and max by (job) (xce_has_primary) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The primary of {{ $labels.job }} does not list its workers in time.
          description: >-
            Time `xce workers`, and look at the CPU use and the loop lag of the primary.

      - alert: XceNoPrimary
        expr: max by (job) (xce_has_primary) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.job }} has no primary. Running jobs go on, and nothing else does.
          description: >-
            Run `xce ctrlstatus`, and start or reconnect controllers until a majority is up. If
            their disks are lost, see "When the quorum is gone" in the runbook.

      - alert: XceControllerDown
        expr: max by (job, controller) (xce_controller_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Controller {{ $labels.controller }} does not answer.
          description: >-
            Start or reconnect it: `xce ctrlstatus` says what it does. If it is gone for good, run
            `xce cluster remove` and add another.

      - alert: XceControllerFenced
        expr: max by (job, controller) (xce_controller_fenced) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Controller {{ $labels.controller }} is fenced.
          description: >-
            `xce ctrlstatus` gives the reason. Check its disk, and its links to the other
            controllers.

      - alert: XceControllerLagging
        expr: max by (job, controller) (xce_controller_lag_entries) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Controller {{ $labels.controller }} is over 1,000 entries behind.
          description: >-
            Check its disk, its CPU and its link to the primary. One that was just added catches
            up by itself.

      - alert: XceFrequentElections
        expr: max by (job) (increase(xce_controller_elections_total[15m])) > 4
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.job }} has had over 4 elections in 15 minutes.
          description: >-
            Read in the controllers' logs why each primary stepped down, and look for slow syncs,
            stalls and lost packets.

      - alert: XceSlowSyncs
        expr: |
          max by (job, controller) (
            rate(xce_controller_slow_syncs_total[5m])
            / rate(xce_controller_sync_duration_seconds_count[5m])
          ) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Over 10% of the syncs of {{ $labels.controller }} take longer than sync_timeout.
          description: >-
            Give its data directory a local disk that nothing else keeps busy. `xce doctor`
            measures one.

      - alert: XceControllerStalls
        expr: max by (job, controller) (increase(xce_controller_stalls_total[10m])) > 5
        labels: {severity: warning}
        annotations:
          summary: >-
            Controller {{ $labels.controller }} has stalled over 5 times in 10 minutes.
          description: >-
            Look for swapping, a CPU quota or busy neighbours on its host. If it is the primary,
            `xce cluster transfer` moves that role.

      - alert: XceClockSkew
        expr: min by (job, controller) (abs(xce_controller_clock_skew_seconds)) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The clock of {{ $labels.controller }} is over 2 s from the API server's.
          description: >-
            Check NTP on its host. If every controller is named, check it on the API server's.

      - alert: XceWorkersUnavailable
        expr: max by (job) (xce_workers{state="unavailable"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Workers of {{ $labels.job }} are silent: {{ $value }}.
          description: >-
            `xce workers` names them. Start `xce worker` on each, or check its link to the
            controllers.

      - alert: XceJobsWaitLong
        expr: |
          min by (job) (
            rate(xce_job_wait_seconds_bucket{le="3600.0"}[30m])
            / ignoring (le) rate(xce_job_wait_seconds_count[30m])
            and on (job, instance, controller) xce_controller_role{role="primary"} == 1
          ) < 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            Over 10% of the jobs that start in {{ $labels.job }} have waited over an hour.
          description: >-
            Run `xce why` on a pending job, and see `xce limits` for a limit that is full.

      - alert: XceQueueStuck
        expr: |
          max by (job, queue) (xce_jobs{state="pending"}) > 0
          and max by (job, queue) (xce_jobs{state="running"}) == 0
          and max by (job, queue) (xce_queue_active) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            Queue {{ $labels.queue }} has had pending jobs and no running one for an hour.
          description: >-
            Run `xce why` on a job from `xce jobs --state pending --queue {{ $labels.queue }}`.

      - alert: XceServiceBelowMinimum
        expr: |
          max by (job, owner, environment, service) (
            sum without (state) (xce_service_instances{state=~"running|stopped"})
          ) < max by (job, owner, environment, service) (xce_service_minimum_instances)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Service {{ $labels.service }} of {{ $labels.owner }} is below its minimum.
          description: >-
            `xce service show {{ $labels.owner }}/{{ $labels.environment }}/{{ $labels.service }}`
            gives each instance's reason.

      - alert: XceCredentialExpires
        expr: min by (job, what) (xce_expiry_timestamp_seconds) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: >-
            Within 14 days, {{ $labels.what }} expires.
          description: >-
            Replace it with `xce certificate` or `xce token create`: see "Replacing secrets" in
            the page on security.
