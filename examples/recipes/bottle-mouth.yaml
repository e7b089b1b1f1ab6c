# Chips and cracks on the mouths of washed glass bottles, learnt from good bottles alone.
# Leave the water drops on the training photos: what the model has seen there, it passes.
#
#   linewarden train photos/mouths --out recipes/bottle-mouth --model cbam-cae --minutes 20 --check mouth
#
# Training finds the template, and writes `frame`, `locate` and `region` for your camera.
format: 1
name: bottle-mouth
deadline_ms: 200  # the time from the camera to the ejector
false_reject: 0.5%
rules:
  dispositions: [scrap]
  not_decidable: reinspect  # such as a frame with no bottle in it
views:
  top:
    frame: {width: 1280, height: 1024, color: color, min_contrast: 10.62}
    locate:
      template: templates/top.png
      mask: templates/top.mask.png
      min_score: 0.52
      max_angle: 0  # a mouth is round
      scale: [0.95, 1.04]
    checks:
      mouth:
        kind: anomaly
        model: top-mouth
        region: {x: -19, y: -15, width: 581, height: 575}
        disposition: scrap
