/* What the log and the model hear of a conversation. */
#include <stdatomic.h>
#include <string.h>

#include "policy/judge/explain.h"
#include "shim/guard/report.h"
#include "tools/keeper/network/requests/conversation.h"
#include "tools/keeper/network/requests/serve.h"

#define DISTRUST                                                                                   \
    "it sent no request after it saw the keeper's certificate. The keeper has to open TLS to the " \
    "hosts of `grant credential` and `grant request`, so there a client cannot pin certificates "  \
    "or use a list of its own"

/* A pid while its process has yet to accept a certificate, and its negative after that. A program
 * may ask as it exits, before the loop has seen its connection end. */
static atomic_int doubters[64];

static atomic_int *doubter(const struct client *client)
{
    return &doubters[(size_t)client->pid % COUNT_OF(doubters)];
}

static void append(struct conversation *conversation, struct record record, unsigned status)
{
    struct client *client = &conversation->client;
    record.extra[EXTRA_STATUS] = status ? arena_format(client->arena, "%u", status) : NULL;
    guard_append(client->arena, client->guard, &record);
}

void tell_request(struct conversation *conversation, unsigned status)
{
    struct record record = conversation->record;
    record.type = RECORD_REQUEST;
    record.verdict = VERDICT_ALLOW;
    record.detail = conversation->exchange.summary;
    conversation->exchange.summary = NULL;
    if (record.detail)
        append(conversation, record, status);
}

static void record_refusal(struct conversation *conversation, enum reason reason,
                           const char *detail, unsigned status)
{
    struct client *client = &conversation->client;
    client_refuse(client, reason, detail);
    if (!conversation->record.via) {
        client_record_refusal(client);
        return;
    }
    struct record record = conversation->record;
    record.via = VIA_KERNEL;
    record.reason = reason;
    record.detail = detail;
    append(conversation, record, status);
    client_keep_refusal(client);
}

static const char *explained(const struct client *client, enum reason reason, const char *detail,
                             const char *subject)
{
    struct arena *arena = client->arena;
    char *rest = arena_string(arena, subject), *first = strsep(&rest, " ");
    return explain_refusal(arena, &client->guard->session, decision_refusing(arena, reason, detail),
                           (char *[]){first, rest, NULL});
}

static const char *connecting(const struct conversation *conversation)
{
    struct arena *arena = conversation->client.arena;
    if (!conversation->route.is_dialled)
        return "request";
    return arena_format(arena, "connect %s",
                        destination_text(arena, &conversation->route.destination));
}

/* Many clients show only the status line, so the reason stands there too. */
static void answer(struct conversation *conversation, unsigned status, const char *why)
{
    evbuffer_add_printf(conversation->inner.output,
                        "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                        "Connection: close\r\n\r\n%s\n",
                        status, why, strlen(why) + 1, why);
    conversation->stage = STAGE_CLOSING;
}

void tell_refusal(struct conversation *conversation, unsigned status, enum reason reason,
                  const char *detail, const char *subject)
{
    struct client *client = &conversation->client;
    bool adds_subject = subject && reason != REASON_REQUEST;
    conversation->exchange.summary = NULL;
    record_refusal(conversation, reason,
                   adds_subject ? arena_format(client->arena, "%s: %s", subject, detail) : detail,
                   status);
    answer(conversation, status,
           explained(client, reason, detail, subject ?: connecting(conversation)));
}

void tell_no_route(struct conversation *conversation)
{
    struct client *client = &conversation->client;
    const struct keeper_reply *reply = &client->reply;
    if (reply->reason)
        answer(
            conversation, reply->reason == REASON_KEEPER ? 502 : 403,
            explained(client, (enum reason)reply->reason, reply->text, connecting(conversation)));
    else
        answer(conversation, 502,
               arena_format(client->arena, "shimgate: %s is granted, but cannot be reached: %s",
                            destination_text(client->arena, &conversation->route.destination),
                            strerror(reply->error)));
}

/* Empty settings, and then a GOAWAY frame with the error HTTP_1_1_REQUIRED and the reason. */
void tell_no_http2(struct conversation *conversation)
{
    static const char detail[] = "the keeper has to read these requests, and reads only HTTP/1.1. "
                                 "Do not insist on HTTP/2";
    static const uint8_t settings[9] = {[3] = 4};
    record_refusal(conversation, REASON_PROTOCOL, detail, 0);
    const char *why =
        explained(&conversation->client, REASON_PROTOCOL, detail, connecting(conversation));
    size_t size = strlen(why) + 8;
    uint8_t goaway[17] = {[1] = (uint8_t)(size >> 8), [2] = (uint8_t)size, [3] = 7, [16] = 0xd};
    evbuffer_add(conversation->inner.output, settings, sizeof settings);
    evbuffer_add(conversation->inner.output, goaway, sizeof goaway);
    evbuffer_add(conversation->inner.output, why, strlen(why));
    conversation->stage = STAGE_CLOSING;
}

void tell_certificate_shown(const struct conversation *conversation)
{
    const struct client *client = &conversation->client;
    if (*doubter(client) != -client->pid)
        *doubter(client) = client->pid;
}

void tell_certificate_taken(const struct conversation *conversation)
{
    *doubter(&conversation->client) = -conversation->client.pid;
}

void tell_certificate_left(struct conversation *conversation)
{
    if (*doubter(&conversation->client) == conversation->client.pid)
        record_refusal(conversation, REASON_PROTOCOL, DISTRUST, 0);
}

void serve_recall_distrust(struct client *client)
{
    if (!client->reply.reason && *doubter(client) == client->pid)
        client_refuse(client, REASON_PROTOCOL, DISTRUST);
}
