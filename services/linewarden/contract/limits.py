"""The largest input that is accepted, the same on every hop. docs/recipes.md lists them."""

MAX_PIXELS = 2**27  # a 16k line-scan strip of 8,192 lines
MAX_SIDE = 32_000
MAX_FRAME_BYTES = 256 * 2**20
MAX_VIEWS = 32
MAX_RECIPE_YAML_BYTES = 256 * 2**10
