# Defects on the wall of a moulded bottle, learnt from boxes drawn in LabelImg.
#
#   linewarden train labels/bottles --out recipes/bottle-surface --model ssd-gc --minutes 45 --view side --check wall
#
# Keep the `frame` and the confidences that training writes, and add rules such as these.
format: 1
name: bottle-surface
deadline_ms: 2000
false_reject: 1%
rules:
  dispositions: [regrind, wash]  # a bottle with several defects gets the first that applies
  not_decidable: reinspect
views:
  side:
    frame: {width: 1280, height: 960, color: color, min_contrast: 8}
    mm_per_pixel: 0.2
    checks:
      wall:
        kind: detect
        model: side-wall
        disposition: regrind
        classes:
          hole: {}  # of any size
          short_shot: {}
          scratch: {min_size: 5 mm}
          stain: {min_size: 1 mm, disposition: wash}
        ignore:
          - {x: 0, y: 880, width: 1280, height: 80}  # the conveyor's rail
