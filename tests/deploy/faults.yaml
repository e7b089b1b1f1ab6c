# Half an hour of one gateway's metrics, a value a minute, in promtool's notation.
# Each fault changes some series of a well plant, and is named by the alerts that must then fire.
well:
  up: 1x30
  ready{role="gateway"}: 1x30
  verdicts_total{line="a", cause="NONE"}: 0+600x30
  verdicts_total{line="a", cause="DEFECT"}: 0+30x30
  verdicts_total{line="a", cause="BLANK_FRAME"}: 0+2x30
  verdicts_total{line="a", cause="OVERLOADED"}: 0x30
  verdicts_total{line="a", cause="NO_WORKER"}: 0x27 120x2  # Ray was just started again
  deadline_misses_total{line="a"}: 0x30
  late_answers_total{line="a"}: 0x30
  answer_seconds_count{line="a"}: 0+632x30
  deadline_used_ratio_bucket{line="a", le="0.5"}: 0+630x30
  deadline_used_ratio_count{line="a"}: 0+632x30
  loop_lag_seconds_bucket{le="0.05"}: 0+239x30
  loop_lag_seconds_count: 0+240x30
  refusals_total{code="NOT_FOUND"}: 0x27 1x2
  denials_total{kind="unauthenticated"}: 0x27 1x2
  component_up{component="access"}: 1x30
  component_up{component="queue-1"}: 1x30
  component_up{component="preprocess"}: 1x30
  component_up{component="ledger"}: 1x30
  component_up{component="bucket"}: 1x30
  component_up{component="recipes"}: 1x30
  journal_parts: 0x30
  queue_age_ratio{queue="queue-1", stage="preprocess"}: 0.02x30
  stage_busy_ratio{stage="preprocess"}: 0.7x30
  redis_memory_ratio{component="queue-1"}: 0.1x30
  archive_backlog_age_seconds: 0.2x30
  archive_backlog_ratio: 0.01x30
  index_lag_seconds: 55x30
  spool_ratio: 0x30
  disk_free_bytes: 50000000000-10000000x30
  certificate_expiry_timestamp_seconds: 2592000x30

faults:
  PartsNotInspected QueueUnwell:
    verdicts_total{line="a", cause="NO_WORKER"}: 0x25 100+100x4
    component_up{component="queue-1"}: 1x25 0x4
  PartsNotInspected LedgerUnwell JournalNotMerged:
    verdicts_total{line="a", cause="LEDGER_UNAVAILABLE"}: 0x20 600+600x9
    component_up{component="ledger"}: 1x20 0x9
    journal_parts: 0x20 600+600x9
  Overloaded QueueAging StageSaturated:
    verdicts_total{line="a", cause="OVERLOADED"}: 0+20x30
    queue_age_ratio{queue="queue-1", stage="preprocess"}: 0.5x30
    stage_busy_ratio{stage="preprocess"}: 0.99x30
  DeadlinesMissed NearDeadline:
    deadline_misses_total{line="a"}: 0+20x30
    deadline_used_ratio_bucket{line="a", le="0.5"}: 0+500x30
  LateAnswers GatewayStalls:
    late_answers_total{line="a"}: 0x25 1x4
    loop_lag_seconds_bucket{le="0.05"}: 0+200x30
  BadFrames:
    verdicts_total{line="a", cause="BLANK_FRAME"}: 0+100x30
  RequestsRefused CallsDenied:
    refusals_total{code="NOT_FOUND"}: 0+5x30
    denials_total{kind="unauthenticated"}: 0+5x30
  TooManyLines:
    answer_seconds_count{line="(other)"}: 0+1x30
  ChallengePassed:
    alarm{line="a", recipe="r", kind="challenge"}: _x30 1
  RunOfRejects:
    alarm{line="a", recipe="r", kind="reject_run"}: _x30 1
  Drift:
    alarm{line="a", recipe="r", kind="brightness", view="top"}: _x30 1
  ConsoleUnwell:
    component_up{component="console"}: 1x20 0x9
  NoGateway ServerDown:
    up: 1x20 0x9
    ready{role="gateway"}: 1x20 stale
  NoGateway:
    ready{role="gateway"}: 1x27 0x2
  StageUnwell RecipeCannotRun:
    component_up{component="preprocess"}: 1x25 0x4
    component_up{component="recipes"}: 1x25 0x4
  BucketUnwell SpoolFilling ArchiveStuck:
    component_up{component="bucket"}: 0x30
    spool_ratio: 0+0.02x30
    index_lag_seconds: 600+60x30
  ArchiveStuck ArchiveBacklogFilling RedisFilling:
    archive_backlog_age_seconds: 0+60x30
    archive_backlog_ratio: 0+0.02x30
    redis_memory_ratio{component="ledger"}: 0.8x30
  DiskFilling:
    disk_free_bytes: 50000000000-100000000x30
  CertificateExpiring AccessUnwell:
    certificate_expiry_timestamp_seconds: 60x30
    component_up{component="access"}: 0x30
