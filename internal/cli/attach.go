package cli

// DroppedNotice is the last that grantshell writes to an attached client that
// stopped reading. The stream is raw, so nothing else could tell that from the
// end of the session. Its CAN ends an escape sequence that was cut short.
const DroppedNotice = "\x18\r\n[detached: the output was not read in time]\r\n"
