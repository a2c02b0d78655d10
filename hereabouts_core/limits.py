"""The numbers that the privacy rules fix, and the sizes that every party respects."""

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

MIN_K = 3
DEFAULT_K = 5
MAX_K = 1000

FINEST_ZOOM = 17  # tiles of up to 306 m
SENSITIVE_ZOOM = 14  # where a stay at an own or protected place starts: tiles of up to 2.4 km
AREA_ZOOM = 8  # the coarsest cloak, and all that the anonymizer stores of a place unsealed
MAX_LATITUDE = 85.0511  # Web Mercator has no tiles beyond it
EARTH_RADIUS_M = 6_371_008.8  # the mean radius

LONG_STAY = 6 * HOUR  # a stay of this length starts at the sensitive zoom
LONGEST_STAY = 31 * DAY  # a longer one is refused
STAYS_PER_DAY = 200  # of one person
CLOCK_SKEW = 10 * MINUTE  # how far ahead of a server a device's clock may run
WORST_ACCURACY_M = 200  # a fix with a larger error is refused

# A clock that has lost its time starts from 1970 (Unix) or 1980 (GPS).
EARLIEST_TIME = 347_155_200  # 1981-01-01
LATEST_TIME = 3_471_292_800  # 2080-01-01
# A cloak rounds a stay's times outward, by up to the ladder's longest step.
EARLIEST_CLOAK_TIME = EARLIEST_TIME - WEEK
LATEST_CLOAK_TIME = LATEST_TIME + WEEK

BATCH_ITEMS = 10_000  # in one request
