#include "tools/keeper/pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    STACK_SIZE = 2 << 20,
    USUAL_MEMORY = 256 << 10,
    MOST_IDLE = 2
};

struct pooled_job {
    job_function *run;
    void *context;
    struct arena arena;
    struct pooled_job *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static struct pooled_job *waiting;
static int idle; /* threads that no job has been promised to */

/* NULL if there are enough idle threads already. */
static struct pooled_job *next_job(void)
{
    struct pooled_job *job = NULL;
    pthread_mutex_lock(&lock);
    if (idle < MOST_IDLE) {
        idle++;
        while (!waiting)
            pthread_cond_wait(&arrived, &lock);
        job = waiting;
        LL_DELETE(waiting, job);
    }
    pthread_mutex_unlock(&lock);
    return job;
}

static void run_job(void *context)
{
    struct pooled_job *job = context;
    job->run(&job->arena, job->context);
}

static void *work(void *first)
{
    char memory[USUAL_MEMORY];
    for (struct pooled_job *job = first; job; job = next_job()) {
        job->arena = arena_over(memory, sizeof memory);
        arena_try(&job->arena, run_job, job);
        arena_release(&job->arena);
        free(job);
    }
    return NULL;
}

static int start_thread(struct pooled_job *job)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_create(&thread, &attributes, work, job);
    pthread_attr_destroy(&attributes);
    if (error)
        free(job);
    return error;
}

int pool_run(job_function *run, void *context)
{
    struct pooled_job *job = malloc(sizeof *job);
    if (!job)
        return ENOMEM;
    *job = (struct pooled_job){.run = run, .context = context};
    pthread_mutex_lock(&lock);
    bool has_thread = idle > 0;
    if (has_thread) {
        idle--;
        LL_APPEND(waiting, job);
    }
    pthread_mutex_unlock(&lock);
    return has_thread ? pthread_cond_signal(&arrived) : start_thread(job);
}
