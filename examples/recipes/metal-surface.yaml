# Pits and scratches on machined metal. A scratch is polished out, and a pit is too deep for that.
#
#   linewarden train labels/plates --out recipes/metal-surface --model faster-rcnn --minutes 45
#
# Keep the `frame` and the confidences that training writes, and add rules such as these.
format: 1
name: metal-surface
deadline_ms: 10000
false_reject: 1%
rules:
  dispositions: [scrap, polish]
  not_decidable: reinspect
views:
  top:
    frame: {width: 1440, height: 1080, color: mono, min_contrast: 3}
    mm_per_pixel: 0.05
    checks:
      surface:
        kind: detect
        model: top-surface
        disposition: scrap
        classes:
          pit: {min_size: 0.3 mm}
          scratch: {min_size: 2 mm, disposition: polish}
