# A kit must hold four bolts and four washers. A counted class is no defect; a wrong count is.
#
#   linewarden train labels/kits --out recipes/fastener-count --model ssd-rfb --minutes 45 --check kit --expect bolt=4 --expect washer=4 --disposition repack
#
# Keep the `frame` and the confidences that training writes.
format: 1
name: fastener-count
deadline_ms: 10000
false_reject: 1%
rules:
  dispositions: [repack]
  not_decidable: reinspect
views:
  top:
    frame: {width: 1920, height: 1080, color: color, min_contrast: 12}
    checks:
      kit:
        kind: detect
        model: top-kit
        disposition: repack
        classes:
          bolt: {count: 4, confidence: 0.5}
          washer: {count: 4, confidence: 0.5}
          nut: {confidence: 0.5}  # it is not counted, so one is a foreign part
