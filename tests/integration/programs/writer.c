/* usage: writer PATH ENDING
 * Tries to make PATH, and ends in the way that is named. "cancel" instead cancels a thread that
 * waits to open PATH, a named pipe. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void say(void *words)
{
    puts(words);
}

static void *wait_in_open(void *path)
{
    pthread_cleanup_push(say, "cleaned up");
    close(open(path, O_RDONLY));
    pthread_cleanup_pop(0);
    return NULL;
}

static int cancel(char *path)
{
    pthread_t thread;
    void *result = NULL;
    pthread_create(&thread, NULL, wait_in_open, path);
    usleep(50000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    return result != PTHREAD_CANCELED;
}

int main(int argc, char **argv)
{
    const char *ending = argc > 2 ? argv[2] : "return";
    if (strcmp(ending, "cancel") == 0)
        return cancel(argv[1]);
    int status = open(argv[1], O_WRONLY | O_CREAT, 0644) < 0 ? 3 : 0;
    if (strcmp(ending, "exit") == 0)
        exit(status);
    if (strcmp(ending, "_exit") == 0)
        _exit(status);
    if (strcmp(ending, "_Exit") == 0)
        _Exit(status);
    if (strcmp(ending, "child-fails") == 0)
        return fork() == 0 ? 1 : wait(NULL) < 0;
    if (strcmp(ending, "pause") == 0 && write(STDOUT_FILENO, "ready\n", 6) > 0)
        pause();
    return status;
}
