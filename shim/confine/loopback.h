/* The steps that give a process a private network with only a loopback device. */
#ifndef SHIM_CONFINE_LOOPBACK_H
#define SHIM_CONFINE_LOOPBACK_H

#include "shim/confine/confiner.h"

/* Without privileges this enters a user namespace too, where the process holds every capability.
 * If no network can be made, nothing changes and `network` becomes NETWORK_NONE. */
step_function loopback_make;
step_function loopback_map_user;
step_function loopback_raise;

#endif
