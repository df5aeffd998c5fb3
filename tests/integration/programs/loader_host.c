/* Starts /bin/true by a route while the loader is in a state that dlsym would upset.
 *   loader_host message ROUTE   dlerror has a message waiting; prints the outcome and the message
 *   loader_host locked ROUTE    another thread is inside dlopen for good; prints the outcome
 * With -DSTUCK_LIBRARY this is the library that the other thread loads. */
#include <pthread.h>

#include "routes.h"

enum {
    ENTERED = 9
};

#ifdef STUCK_LIBRARY
__attribute__((constructor)) static void stay(void)
{
    close(ENTERED);
    pause();
}
#else
static void *load(void *path)
{
    return dlopen(path, RTLD_NOW);
}

int main(int count, char **argv)
{
    int ends[2];
    pthread_t thread;
    if (count != 3 || dlerror())
        return 1;
    if (strcmp(argv[1], "message") == 0)
        load("/absent.so");
    else if (pipe(ends) || dup2(ends[1], ENTERED) < 0 || close(ends[1]) ||
             pthread_create(&thread, NULL, load, getenv("STUCK")) || read(ends[0], ends, 1))
        return 1;
    int outcome = run_by(argv[2], "/bin/true", NULL);
    const char *message = dlerror();
    dprintf(STDOUT_FILENO, "%d %s\n", outcome, message ? message : "none");
    _exit(0);
}
#endif
