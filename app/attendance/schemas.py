from pydantic import StrictBool

from hereabouts_core.wire import Body


class NewMark(Body):
    came: StrictBool
