# A linewarden recipe. Edit this file to make a new version; the other files are checksummed.
# Each check's threshold follows from false_reject, the share of good parts that may be rejected.
format: 1
name: toy
deadline_ms: 5000
false_reject: 0.01
rules:
  dispositions: [scrap, rework]
  not_decidable: reinspect
views:
  top:
    frame: {width: 128, height: 96, color: mono, min_contrast: 4.0}
    checks:
      surface: {kind: anomaly, model: toy, disposition: scrap}
