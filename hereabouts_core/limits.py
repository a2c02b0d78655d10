"""The numbers that the privacy rules fix, and the sizes that every party respects."""

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

MIN_K = 3
DEFAULT_K = 5
MAX_K = 1000

FINEST_ZOOM = 17
SENSITIVE_ZOOM = 14
AREA_ZOOM = 8
MAX_LATITUDE = 85.0511  # Web Mercator has no tiles beyond it
EARTH_RADIUS_M = 6_371_008.8

LONG_STAY = 6 * HOUR
LONGEST_STAY = 31 * DAY
STAYS_PER_DAY = 200
CLOCK_SKEW = 10 * MINUTE  # how far ahead of a server a device's clock may run
WORST_ACCURACY_M = 200

# A clock that has lost its time starts from 1970 (Unix) or 1980 (GPS).
EARLIEST_TIME = 347_155_200  # 1981-01-01
LATEST_TIME = 3_471_292_800  # 2080-01-01

BATCH_ITEMS = 10_000
