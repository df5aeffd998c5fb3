#include "tools/keeper/network/address.h"

#include <string.h>

struct destination address_destination(const union socket_address *address)
{
    uint16_t port = ntohs(address->v4.sin_port);
    return address->any.sa_family == AF_INET
               ? destination_of_address(&address->v4.sin_addr, 4, port)
               : destination_of_address(&address->v6.sin6_addr, 16, port);
}

union socket_address address_of(const struct destination *destination, int family)
{
    union socket_address address = {.v6 = {AF_INET6, htons(destination->port)}};
    if (family != AF_INET6 && destination_is_ipv4(destination)) {
        address.any.sa_family = AF_INET;
        memcpy(&address.v4.sin_addr, destination->address + 12, 4);
    } else {
        memcpy(&address.v6.sin6_addr, destination->address, 16);
    }
    return address;
}

socklen_t address_size(const union socket_address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

union socket_address address_settled(const union socket_address *address)
{
    struct destination place = address_destination(address);
    if (place.kind != HOST_LOOPBACK)
        return *address;
    if (!destination_is_ipv4(&place))
        place.address[15] = 1;
    else if (!place.address[12])
        memcpy(place.address + 12, (uint8_t[]){127, 0, 0, 1}, 4);
    return address_of(&place, address->any.sa_family);
}
