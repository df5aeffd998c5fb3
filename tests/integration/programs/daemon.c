/* An agent with a daemon. "serve PATH" runs each line that it is sent, and "send PATH LINE" sends
 * one. The daemon fails if accept does, which a restartable signal must not cause. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void tell_of_signal(int number)
{
    (void)number;
    if (write(STDOUT_FILENO, "signalled\n", strlen("signalled\n")) < 0)
        _exit(1);
}

static int serve(int listener, const struct sockaddr_un *address)
{
    signal(SIGUSR1, tell_of_signal);
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) || listen(listener, 8))
        return 1;
    dprintf(STDOUT_FILENO, "%s %d\n", address->sun_path, getpid());
    for (int connection; (connection = accept(listener, NULL, NULL)) >= 0; close(connection)) {
        char line[256] = "";
        if (read(connection, line, sizeof line - 1) > 0 && system(line) == 0)
            dprintf(connection, "ran");
    }
    return 1;
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[2]);
    if (argc == 3)
        return serve(fd, &address);
    char answer[16] = "";
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        dprintf(fd, "%s\n", argv[3]) < 0 || read(fd, answer, sizeof answer - 1) <= 0)
        return 1;
    return puts(answer) < 0;
}
