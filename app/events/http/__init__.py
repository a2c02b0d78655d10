"""The routes of events, invitations, the board, hosting, attendance and calendars."""
