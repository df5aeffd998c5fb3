/* How this process stands towards the network, and its way to the keeper. */
#pragma once

#include "shim/keeper/protocol.h"

struct network_standing {
    uint8_t is_known : 1;
    uint8_t may_be_agent : 1; /* so the keeper is asked about its connections */
    uint8_t network;          /* enum confine_network; in audit mode, what it would be */
    uint8_t is_enforced;      /* not in audit mode */
    uint8_t is_supervised;    /* its socket calls are trapped, so a signal can interrupt them */
    uint8_t serves;           /* it is a command, whose servers the session's others may reach */
    uint8_t may_listen;
    uint8_t serves_unix;   /* and some of those others are under `confine sockets` */
    uint8_t confines_unix; /* it is under that itself */
};

/* Cheap after the first call. Both keep errno. */
struct network_standing network_standing(void);

/* As keeper_call, and tells of a refusal. */
struct keeper_reply network_ask(struct keeper_request *request, int given, int *received);
