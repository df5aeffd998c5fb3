/* The seccomp filter that keeps a command from typing into a terminal, and closes the network.
 * Landlock has rights for TCP and UDP only, and none over descriptors that are already open.
 *
 * It fails TIOCSTI and TIOCLINUX, which can paste, with EACCES. Unless the network is open, it also
 * fails sockets other than Unix and netlink ones (and IP ones, for NETWORK_LOOPBACK), and io_uring,
 * which makes sockets unseen. i386's socketcall keeps the family out of a filter's sight, so it
 * makes no socket. */
#ifndef SHIM_CONFINE_FILTER_H
#define SHIM_CONFINE_FILTER_H

#include "shim/confine/confiner.h"

/* Needs no_new_privs. Does nothing on a kernel without seccomp. */
step_function filter_add;

#endif
