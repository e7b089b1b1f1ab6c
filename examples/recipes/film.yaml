# Polariser film, sorted by a classifier. A stain is washed off, and a defect is scrapped.
# The photos lie in three folders: good, stain and defect.
#
#   linewarden train photos/film --out recipes/film --model parallel-dw --minutes 20 --check film
#
# Keep the `frame` that training writes, and give the stain its disposition.
format: 1
name: film
deadline_ms: 100
false_reject: 1%
rules:
  dispositions: [scrap, rework]
  not_decidable: reinspect
views:
  top:
    frame: {width: 200, height: 200, color: mono, min_contrast: 0}  # clean film is blank
    checks:
      film:
        kind: classify
        model: top-film
        disposition: scrap
        classes:
          good: {good: true}
          stain: {disposition: rework}
          defect: {disposition: scrap}
