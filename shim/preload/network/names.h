#pragma once

#include <stdbool.h>

/* In audit mode: whether the process has looked a remote name up. The addresses that it then
 * connects to belong to that name, which has been judged. */
bool names_were_looked_up(void);
