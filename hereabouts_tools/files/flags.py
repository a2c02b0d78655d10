"""What the command line calls the hints for reading a table, for the errors that ask for one."""

from client_sdk.tables import Wording

FLAGS = Wording(columns="--columns", day_first="--day-first or --month-first", timezone="--timezone")
