# Prometheus rules, for `serve` and the plant alike. docs/runbook.md has an entry for each alert.
# Critical means that parts are being rejected or let through wrongly, or very soon will be.
# Each `namespace` is taken for a plant of its own. No rule depends on the name of a job.
groups:
  - name: linewarden-lines
    rules:
      - alert: LinewardenPartsNotInspected
        expr: >-
          sum by (namespace, line, cause) (rate(linewarden_verdicts_total{cause=~"NO_WORKER|CHECK_FAILED|LEDGER_UNAVAILABLE|ARCHIVE_FULL"}[2m]))
          / ignoring (cause) group_left sum by (namespace, line) (rate(linewarden_verdicts_total[2m])) > 0.01
        for: 3m  # longer than the window, so that one restart calls nobody
        labels: {severity: critical}
        annotations:
          summary: "Line {{ $labels.line }} rejects {{ $value | humanizePercentage }} of its parts with {{ $labels.cause }}."
          runbook: docs/runbook.md#linewardenpartsnotinspected
      - alert: LinewardenOverloaded
        expr: >-
          sum by (namespace, line) (rate(linewarden_verdicts_total{cause="OVERLOADED"}[2m]))
          / sum by (namespace, line) (rate(linewarden_verdicts_total[2m])) > 0.01
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the parts of line {{ $labels.line }} are turned away."
          runbook: docs/runbook.md#linewardenoverloaded
      - alert: LinewardenDeadlinesMissed
        expr: >-
          sum by (namespace, line) (rate(linewarden_deadline_misses_total[2m]))
          / sum by (namespace, line) (rate(linewarden_answer_seconds_count[2m])) > 0.01
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the parts of line {{ $labels.line }} are not examined in time."
          runbook: docs/runbook.md#linewardendeadlinesmissed
      - alert: LinewardenLateAnswers
        expr: sum by (namespace, line) (increase(linewarden_late_answers_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Line {{ $labels.line }} was answered after its deadline."
          runbook: docs/runbook.md#linewardenlateanswers
      - alert: LinewardenNearDeadline
        expr: >-
          1 - sum by (namespace, line) (rate(linewarden_deadline_used_ratio_bucket{le="0.5"}[5m]))
          / sum by (namespace, line) (rate(linewarden_deadline_used_ratio_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the parts of line {{ $labels.line }} use over half their deadline."
          runbook: docs/runbook.md#linewardenneardeadline
      - alert: LinewardenBadFrames
        expr: >-
          sum by (namespace, line, cause) (rate(linewarden_verdicts_total{cause=~".*_FRAME|MISSING_VIEW|CONFLICTING_VIEWS|PART_NOT_FOUND|SEVERAL_PARTS"}[5m]))
          / ignoring (cause) group_left sum by (namespace, line) (rate(linewarden_verdicts_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Line {{ $labels.line }} rejects {{ $value | humanizePercentage }} of its parts with {{ $labels.cause }}."
          runbook: docs/runbook.md#linewardenbadframes
      - alert: LinewardenRequestsRefused
        expr: sum by (namespace, code) (increase(linewarden_refusals_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Parts keep getting {{ $labels.code }}, and no verdict."
          runbook: docs/runbook.md#linewardenrequestsrefused
      - alert: LinewardenTooManyLines
        expr: sum by (namespace) (rate(linewarden_answer_seconds_count{line="(other)"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Callers name more lines than the metrics tell apart.
          runbook: docs/runbook.md#linewardentoomanylines

  - name: linewarden-quality
    rules:
      - alert: LinewardenChallengePassed
        expr: max by (namespace, line, recipe) (linewarden_alarm{kind="challenge"})
        labels: {severity: critical}
        annotations:
          summary: "Line {{ $labels.line }} passed a part that is known to be bad."
          runbook: docs/runbook.md#linewardenchallengepassed
      - alert: LinewardenRunOfRejects
        expr: max by (namespace, line, recipe) (linewarden_alarm{kind="reject_run"})
        labels: {severity: critical}
        annotations:
          summary: "Line {{ $labels.line }} rejects one part after another."
          runbook: docs/runbook.md#linewardenrunofrejects
      - alert: LinewardenDrift
        expr: max by (namespace, line, recipe, kind, view, check) (linewarden_alarm{kind!~"challenge|reject_run"})
        labels: {severity: warning}
        annotations:
          summary: "On line {{ $labels.line }}, the {{ $labels.kind }} of view {{ $labels.view }} has left what calibration saw."
          runbook: docs/runbook.md#linewardendrift
      - alert: LinewardenConsoleUnwell
        expr: min by (namespace) (linewarden_component_up{component="console"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The console does not follow the verdicts, so no quality alarm can be raised.
          runbook: docs/runbook.md#linewardenconsoleunwell

  - name: linewarden-components
    rules:
      - alert: LinewardenNoGateway
        expr: >-
          count by (namespace) (last_over_time(linewarden_ready{role="gateway"}[6h]))
          unless count by (namespace) (linewarden_ready{role="gateway"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway is ready, so no part gets an answer.
          runbook: docs/runbook.md#linewardennogateway
      - alert: LinewardenServerDown
        expr: >-
          linewarden_ready == 0
          or (up == 0 and on (job, instance) last_over_time(linewarden_ready[6h]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} is not ready, or cannot be scraped."
          runbook: docs/runbook.md#linewardenserverdown
      - alert: LinewardenGatewayStalls
        expr: >-
          1 - rate(linewarden_loop_lag_seconds_bucket{le="0.05"}[5m])
          / ignoring (le) rate(linewarden_loop_lag_seconds_count[5m]) > 0.05
          and on (job, instance) linewarden_ready{role="gateway"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The gateway {{ $labels.instance }} is often over 50 ms late for its timers."
          runbook: docs/runbook.md#linewardengatewaystalls
      - alert: LinewardenQueueUnwell
        expr: min by (namespace, component) (linewarden_component_up{component=~"queue(-.+)?"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.component }} is out of reach or full."
          runbook: docs/runbook.md#linewardenqueueunwell
      - alert: LinewardenLedgerUnwell
        expr: min by (namespace) (linewarden_component_up{component="ledger"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The ledger is out of reach, full or not writable.
          runbook: docs/runbook.md#linewardenledgerunwell
      - alert: LinewardenBucketUnwell
        expr: min by (namespace) (linewarden_component_up{component="bucket"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The bucket is out of reach, and rejects pile up.
          runbook: docs/runbook.md#linewardenbucketunwell
      - alert: LinewardenStageUnwell
        expr: min by (namespace, component) (linewarden_component_up{component=~"preprocess|aggregator|archiver"}) == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.component }} stage has no replica, or one in trouble."
          runbook: docs/runbook.md#linewardenstageunwell
      - alert: LinewardenRecipeCannotRun
        expr: min by (namespace) (linewarden_component_up{component="recipes"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot run an active recipe.
          runbook: docs/runbook.md#linewardenrecipecannotrun
      - alert: LinewardenJournalNotMerged
        expr: linewarden_journal_parts > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} provisional verdicts are only in the journal of {{ $labels.instance }}."
          runbook: docs/runbook.md#linewardenjournalnotmerged

  - name: linewarden-room
    rules:
      - alert: LinewardenQueueAging
        expr: max by (namespace, queue, stage) (avg_over_time(linewarden_queue_age_ratio[5m])) > 0.3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Parts spend {{ $value | humanizePercentage }} of their time waiting for {{ $labels.stage }}."
          runbook: docs/runbook.md#linewardenqueueaging
      - alert: LinewardenStageSaturated
        expr: max by (namespace, stage) (avg_over_time(linewarden_stage_busy_ratio[5m])) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} stage stays {{ $value | humanizePercentage }} busy."
          runbook: docs/runbook.md#linewardenstagesaturated
      - alert: LinewardenRedisFilling
        expr: max by (namespace, component) (linewarden_redis_memory_ratio) > 0.75
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.component }} uses {{ $value | humanizePercentage }} of its memory."
          runbook: docs/runbook.md#linewardenredisfilling
      - alert: LinewardenArchiveStuck
        expr: >-
          max by (namespace) (linewarden_archive_backlog_age_seconds) > 300
          or max by (namespace) (linewarden_index_lag_seconds) > 1800
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A reject or a verdict has waited {{ $value | humanizeDuration }} for the archive."
          runbook: docs/runbook.md#linewardenarchivestuck
      - alert: LinewardenArchiveBacklogFilling
        expr: max by (namespace) (linewarden_archive_backlog_ratio) > 0.4
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The archive's backlog is {{ $value | humanizePercentage }} full. At 100%, no part passes."
          runbook: docs/runbook.md#linewardenarchivebacklogfilling
      - alert: LinewardenSpoolFilling
        expr: max by (namespace) (linewarden_spool_ratio) > 0.5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The spool is {{ $value | humanizePercentage }} full."
          runbook: docs/runbook.md#linewardenspoolfilling
      - alert: LinewardenDiskFilling
        expr: >-
          linewarden_disk_free_bytes < 256 * 2^20
          or linewarden_disk_free_bytes and predict_linear(linewarden_disk_free_bytes[3h], 12 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} has {{ $value | humanize1024 }}B free, and may be full within hours."
          runbook: docs/runbook.md#linewardendiskfilling

  - name: linewarden-access
    rules:
      - alert: LinewardenCertificateExpiring
        expr: min by (namespace, job) (linewarden_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.job }} expires in {{ $value | humanizeDuration }}."
          runbook: docs/runbook.md#linewardencertificateexpiring
      - alert: LinewardenAccessUnwell
        expr: min by (namespace, job) (linewarden_component_up{component="access"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The certificate of {{ $labels.job }} has expired, or it or the tokens file no longer loads."
          runbook: docs/runbook.md#linewardenaccessunwell
      - alert: LinewardenCallsDenied
        expr: sum by (namespace, kind) (increase(linewarden_denials_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Calls keep being denied as {{ $labels.kind }}."
          runbook: docs/runbook.md#linewardencallsdenied
