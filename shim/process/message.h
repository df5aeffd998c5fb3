/* Bytes and one descriptor over a Unix socket. Failure is -errno. */
#pragma once

#include <stddef.h>

/* `attached` may be negative, for none. Both return the bytes moved. */
long message_send(int socket, const void *bytes, size_t size, int attached);

/* `*attached` is close-on-exec; or -ENOENT if none came, and -EMFILE if there was no room. */
long message_receive(int socket, void *bytes, size_t size, int *attached);
