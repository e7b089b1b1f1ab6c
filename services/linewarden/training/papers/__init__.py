"""Five published inspection methods, each a family that `train --model` fits."""
