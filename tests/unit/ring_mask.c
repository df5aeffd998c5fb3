#include <criterion/criterion.h>
#include <stdlib.h>

#include "policy/base/text.h"
#include "shim/ring/mask.h"

/* Words are separated by '^'. */
static const char *masked(const char *command, size_t room)
{
    static char packed[1024], words[1024];
    char *argv[32] = {0}, *rest = words;
    memcpy(words, command, strlen(command) + 1);
    for (size_t i = 0; rest; i++)
        argv[i] = strsep(&rest, "^");
    struct packer packer = {.next = packed, .end = packed + room};
    pack_masked_argv(&packer, argv);
    cr_assert(packer.next <= packer.end);
    for (char *at = packed; at < packer.next - 1; at++)
        *at = *at ? *at : '^';
    if (!packer.truncated)
        cr_expect_eq(packer.masked, !equal(packed, command), "%s", command);
    return packed;
}

/* The secret is what stands between « and ». Tokens are split so that scanners leave them be. */
static const char *const secrets[] = {
    "gh^ghp_" /* NOLINT(bugprone-suspicious-missing-comma) */
    "«0123456789abcdefghijABCDEFGHIJ012345»",
    "x^github_pat_"
    "«11ABCDEFG0_abcdefghijklmnop»^y",
    "x^--flag=sk-"
    "«ant-api03-Abc123Abc123Abc123»",
    "x^AKIA"
    "«ABCDEFGHIJKLMNOP»",
    "x^xoxb-"
    "«1234-5678-abcdef»",
    "x^eyJ"
    "«hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln»",
    "x^ya29."
    "«a0AfH6SMBx»",
    "git^clone^https://bob:«hunter2»@example.com/a.git",
    "git^clone^https://«0123456789abcdef0123»@example.com/a.git",
    "git^clone^https://«0123456789abcdef0123:x-oauth-basic»@example.com/a.git",
    "psql^postgres://bob:«p@ss:w#rd»@db:5432/shop",
    "redis-cli^-u^redis://:«hunter2»@db",
    "curl^https://example.com/?a=1&access_token=«abc»&b=2",
    "curl^https://example.com/?key=«abc»&X-Amz-Signature=«def»",
    "curl^-d^password=«hunter2»&user=bob",
    "curl^-d^{\"user\":\"bob\",\"password\": \"«hunter 2»\"}",
    "curl^-H^Authorization: Bearer «abc.def»^https://example.com",
    "curl^-H^authorization:Basic «Ym9iOng=»",
    "curl^-H^Authorization: «abc»",
    "curl^--header=Authorization: token «abc»",
    "curl^-HX-Api-Key: «abc»",
    "curl^-H^PRIVATE-TOKEN: «abc»",
    "curl^-H^Cookie: «a=1; session=abc»",
    "git^-c^http.extraHeader=Authorization: Basic «abc»^fetch",
    "/usr/bin/curl^-u^bob:«hunter2»^https://example.com",
    "curl^-ubob:«hunter2»",
    "curl^-sSu^bob:«hunter2»",
    "curl^--user=bob:«hunter2»",
    "mysql^-u^root^-p«hunter2»^shop",
    "sshpass^-p^«hunter2»^ssh^-p^22^host",
    "docker^login^-u^bob^-p^«hunter2»",
    "curl^https://example.com/login^-u^bob:«hunter2»",
    "http^-a^bob:«hunter2»^example.com",
    "7z^a^-p«hunter2»^a.7z",
    "redis-cli^-a^«hunter2»",
    "unzip^-P^«hunter2»^a.zip",
    "ldapsearch^-w«hunter2»",
    "ssh-keygen^-P^«old»^-N^«new»",
    "tool^--password^«two words»^next",
    "tool^--password=«two words»^next",
    "tool^--api-key^«abc»^--client-secret=«def»",
    "java^-Ddb.password=«hunter2»^Main",
    "openssl^rsa^-passin^«pass:hunter2»",
    "env^GITHUB_TOKEN=«abc»^DB_PASS=«two words»^make",
    "env^PGPASSWORD=«a;b»^MYSQL_PWD=«x»^STRIPE_KEY=«y»^psql",
    "aws^configure^set^aws_secret_access_key^«abc»",
    "npm^config^set^//registry.example/:_authToken=«abc»",
    "bash^-c^TOKEN=«abc» make deploy",
    "bash^-lc^--^TOKEN=«abc» make deploy",
    "ssh^host^TOKEN=«abc» make deploy",
    "bash^-c^export API_KEY='«a b»'; DB_PASSWORD=\"«c\\\"d»\" run",
    "bash^-c^curl -H 'Authorization: Bearer «abc»' x && mysql -p«hunter2» && mkdir -p a",
    "bash^-c^curl \\\n  -u 'bob:«hunter2»' x | tool --token \\\n  «abc» y",
    "bash^-c^curl -d \"{\\\"secret\\\": \\\"«abc»\\\"}\" x",
    "bash^-c^eval 'tool --password '\"'\"'«hunter2»'\"'\"' x'",
    "bash^-c^eval 'TOKEN='\\''«hunter2»'\\'' x'",
    "bash^-c^TOKEN=«abc»$(whoami) x",
    "bash^-c^cat > k <<E\n-----BEGIN RSA PRIVATE"
    " KEY-----«\nMIIE\nabc=\n»-----END RSA\nE",
    "python3^-c^password = '«hunter2»'",
};

static char *without_marks(struct arena *arena, const char *marked, bool hide)
{
    struct text text = {.arena = arena};
    for (const char *open; (open = strstr(marked, "«"));) {
        const char *secret = open + strlen("«"), *close = strstr(secret, "»");
        text_format(&text, "%.*s%.*s", (int)(open - marked), marked,
                    hide ? 3 : (int)(close - secret), hide ? MASK : secret);
        marked = close + strlen("»");
    }
    text_add(&text, marked);
    return text_string(&text);
}

Test(mask, hides_secrets_and_nothing_else)
{
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        const char *got = masked(without_marks(&arena, secrets[i], false), 1024);
        cr_expect(equal(got, without_marks(&arena, secrets[i], true)), "%s => %s", secrets[i], got);
    }
    arena_release(&arena);
}

Test(mask, leaves_no_part_of_a_secret_wherever_the_cut_falls)
{
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        const char *whole = without_marks(&arena, secrets[i], true);
        for (size_t room = 1; room <= strlen(whole); room++) {
            const char *cut = masked(without_marks(&arena, secrets[i], false), room);
            cr_assert(starts_with(whole, cut), "%s => %s", whole, cut);
        }
    }
    arena_release(&arena);
}

Test(mask, leaves_ordinary_commands_alone)
{
    static const char *const commands[] = {
        "mkdir^-p^a/b",
        "ssh^-p^2222^git@example.com",
        "git^clone^ssh://git@example.com:22/a.git",
        "curl^http://localhost:8080/a@b",
        "docker^run^-u^1000:1000^-p^80:80^mysql",
        "docker^login^--password-stdin^example.com",
        "mysql^-p^shop",
        "psql^--no-password^shop",
        "find^/^-name^mysql^-print",
        "sort^--key=2^-k^3",
        "cc^-DMAX_TOKENS=5^-Wno-pass-failed^-fno-bypass=1^token.c",
        "tool^--max-tokens^100^--token-file=t^--tokenizer^gpt",
        "tool^--token^--verbose",
        "env^PWD=/a^OLDPWD=/b^SSH_AUTH_SOCK=/c^GIT_AUTHOR_NAME=Bob^USE_AUTH=false^ls",
        "env^npm_config_registry_for_the_scope_x1=y^ls",
        "pip^install^sk-learn-some-examples^task-runner-0123456789abcdef",
        "git^checkout^0123456789abcdef0123456789abcdef01234567",
        "git^commit^-m^Fix the token: it expired",
        "grep^-rn^password^/etc/passwd",
        "bash^-c^grep 'password=' a.txt; grep -c token b",
        "bash^-c^curl -H \"Authorization: Bearer $TOKEN\" x; A_TOKEN=${B} y",
        "bash^-c^TOKEN=$(cat file) PASSWORD=`rm x` run --token \"$(rm y)\"",
        "python3^-c^def f(password=None): return token == other",
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        cr_expect(equal(masked(commands[i], 1024), commands[i]), "%s", masked(commands[i], 1024));
}
