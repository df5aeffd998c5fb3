#include <criterion/criterion.h>
#include <string.h>

#include "policy/base/text.h"
#include "policy/pattern/destination.h"
#include "tools/keeper/network/requests/head.h"

static struct arena arena;

static void release(void)
{
    arena_release(&arena);
}

TestSuite(destination, .fini = release);

static struct destination must_read(const char *text)
{
    struct destination read;
    cr_assert_null(destination_read(text, &read), "%s", text);
    return read;
}

Test(destination, has_one_spelling)
{
    static const char *const cases[][2] = {
        {"API.Example.org.:0443", "api.example.org:443"},
        {"*.example.org", "*.example.org"},
        {"127.9.9.9:80", "localhost:80"},
        {"0.0.0.0", "localhost"},
        {"[::1]:80", "localhost:80"},
        {"::ffff:127.0.0.1", "localhost"},
        {"app.localhost", "localhost"},
        {"::ffff:c000:207", "192.0.2.7"},
        {"2001:DB8:0:0:0:0:0:7", "[2001:db8::7]"},
        {"[1:0:0:4:0:6::]:22", "[1::4:0:6:0:0]:22"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct destination read = must_read(cases[i][0]);
        cr_expect_str_eq(destination_text(&arena, &read), cases[i][1]);
    }
}

Test(destination, rejects_what_a_resolver_could_read_in_another_way)
{
    static const char *const cases[] = {
        "",   "127.1",   "2130706433", "0x7f.1",   "0177.0.0.1", "1.2.3.256",     "a..b", "a b",
        "a:", "a:65536", "fe80::1%lo", "[a.test]", ":::",        "1:2:3:4:5:6:7", "*.*.a"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_not_null(destination_read(cases[i], &(struct destination){0}), "%s", cases[i]);
}

Test(destination, covers_its_own_and_no_near_miss)
{
    static const char *const cases[][3] = {
        {"a.test", "a.test:1", "b.a.test:1"},      {"a.test:1", "a.test", "a.test:2"},
        {"*.a.test", "c.b.a.test:1", "a.test:1"},  {"*.a.test", "b.a.test", "ba.test"},
        {"localhost:1", "[::1]:1", "127.0.0.1:2"}, {"192.0.2.7", "::ffff:192.0.2.7", "::192.0.2.7"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct destination grant = must_read(cases[i][0]), hit = must_read(cases[i][1]),
                           miss = must_read(cases[i][2]);
        cr_expect(destination_covers(&grant, &hit), "%s", cases[i][1]);
        cr_expect_not(destination_covers(&grant, &miss), "%s", cases[i][2]);
    }
}

Test(destination, is_found_in_a_url)
{
    static const char *const cases[][2] = {
        {"https://a.test", "a.test:443"},
        {"a.test/x://b.test", "a.test:80"},
        {"http://b.test:1@a.test:2/@c.test", "a.test:2"},
        {"http://a.test?@b.test", "a.test:80"},
        {"gopher://a.test", "a.test"},
        {"file:///etc/hosts", ""},
        {"http://*.test/", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct destination found;
        bool has_host = destination_of_url(&arena, cases[i][0], &found);
        cr_expect_str_eq(has_host ? destination_text(&arena, &found) : "", cases[i][1]);
    }
}

static bool read_head(const char *head, struct http_request *request)
{
    char *whole = arena_format(&arena, "%s\r\n\r\n", head);
    return !http_request_read(&arena, whole, strlen(whole), request);
}

Test(destination, is_all_that_the_proxy_passes_on_of_a_requests_authority)
{
    struct http_request request;
    cr_assert(read_head("GET http://b.test@a.test?q HTTP/1.1\r\nProxy-Authorization: x\r\n"
                        "Connection: keep-alive\r\nAccept:\t*/*",
                        &request));
    cr_expect_str_eq(
        http_request_text(&arena, &request, NULL),
        "GET /?q HTTP/1.1\r\nHost: a.test:80\r\nAccept: */*\r\nConnection: keep-alive\r\n\r\n");
    cr_expect_str_eq(http_request_text(&arena, &request, ""),
                     "GET http://a.test:80/?q HTTP/1.1\r\nHost: a.test:80\r\nAccept: */*\r\n"
                     "Connection: keep-alive\r\n\r\n");
}

Test(destination, is_not_taken_from_a_request_that_has_two_readings)
{
#define GET "GET http://a.test/ HTTP/1.1\r\n"
    static const char *const cases[] = {
        "",
        (GET "Host: a.test\r\nHost: b.test"),
        "GET http://a.test/ http://b.test/ HTTP/1.1",
        "CONNECT *.test:443 HTTP/1.1",
        (GET "Content-Length: 1\r\nContent-Length: 2"),
        (GET "Content-Length: +1"),
        (GET "Content-Length : 1"),
        (GET "A: b\r\n folded"),
        (GET "A: b\nC: d"),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_not(read_head(cases[i], &(struct http_request){0}), "%s", cases[i]);
}
