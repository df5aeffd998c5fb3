/* The files by which commands trust the keeper's authority. They lie beside its socket. */
#pragma once

#include "policy/base/text.h"
#include "shim/guard/guard.h"

/* All that the agent trusted as it started, and the authority. */
#define AUTHORITY_BUNDLE ".pem"
/* The same less the system's own, for Node, which adds this file to its built-in list. */
#define AUTHORITY_EXTRAS ".extra.pem"

/* The variables by which clients are told what to trust. */
#define BUNDLE_VARIABLES                                                                           \
    "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO "   \
    "AWS_CA_BUNDLE npm_config_cafile NPM_CONFIG_CAFILE"
#define EXTRAS_VARIABLES "NODE_EXTRA_CA_CERTS DENO_CERT"

/* NULL if the session has no such file. */
static inline const char *authority_file(struct arena *arena, const struct guard *guard,
                                         const char *ending)
{
    bool has_it = guard->session.keeper && policy_setting(&guard->policy, SETTING_READS_REQUESTS);
    return has_it ? arena_format(arena, "%s%s", guard->session.keeper, ending) : NULL;
}
