"""The largest input that is accepted, the same on every hop. docs/inputs.md states each."""

MAX_PIXELS = 2**27  # a 16k line-scan strip of 8,192 lines
MAX_SIDE = 32_000
MAX_FRAME_BYTES = 256 * 2**20
MAX_VIEWS = 32

MAX_RECIPE_YAML_BYTES = 256 * 2**10
MAX_CHECKSUM_BYTES = 2**22
MAX_YAML_DEPTH = 16
MAX_CLASS_LIST_BYTES = 64 * 2**10  # a data.yaml too
MAX_LABEL_BYTES = {".txt": 2**23, ".xml": 2**26, ".json": 2**29}
MAX_SPLIT_LIST_BYTES = 2**26
MAX_LABEL_NODES = 5_000_000  # XML tags, or JSON lists and objects: each takes some 100 bytes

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
