/* The names of Linux capabilities. */
#pragma once

/* Takes "net_raw" or "CAP_NET_RAW", in either case. Returns -1 if the name is unknown. */
int capability_number(const char *name);
