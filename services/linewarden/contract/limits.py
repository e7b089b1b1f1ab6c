"""The largest input that is accepted, the same on every hop. The docs and proto/ state them."""

MAX_PIXELS = 2**27  # a 16k line-scan strip of 8,192 lines
MAX_SIDE = 32_000
MAX_FRAME_BYTES = 256 * 2**20
MAX_VIEWS = 32
MAX_RECIPE_YAML_BYTES = 256 * 2**10

MAX_MESSAGE_BYTES = 512 * 2**20  # room for a frame past its limit, which gets a verdict
MAX_LINE_BYTES = 80  # percent-encoded, it still fits in a folder's name
MAX_PART_ID_BYTES = 4096  # any file's path
MAX_TAGS = 64
MAX_TAG_KEY_BYTES = 128
MAX_TAG_VALUE_BYTES = 1024

MAX_CALLS = 4096
MAX_STREAM_ANSWERS = 1024  # awaited or unread, on one stream
MAX_PARTS_IN_FLIGHT = 512
MAX_BYTES_IN_FLIGHT = 2**30
MAX_PROVISIONAL = 100_000  # verdicts that wait in the journal
