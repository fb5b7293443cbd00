"""The stated limits on input, each set well above what studies bring."""

MAX_CLIP_SECONDS = 1800
"""One example's length. The file that it is cut from may be of any length."""
MIN_RATE, MAX_RATE = 1_000, 192_000
MAX_ROWS = 10_000_000
MAX_TABLE_BYTES = 4 * 2**30
MAX_STUDY_BYTES = 2**20
