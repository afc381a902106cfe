/* The slow reader of one process. It runs the jobs of survey/job.h on threads of its own, off the
 * target's CPU and each within a CPU budget, so it never delays a tick. */
#pragma once

#include "survey/job.h"

/* Borrows its arguments until surveyor_stop(). `origin_ns` is the run's start on the clock. */
Surveyor *surveyor_start(const Process *process, const Runtime *runtime, Feed *feed,
                         int64_t origin_ns, Error *error);
void surveyor_stop(Surveyor *surveyor); /* and frees it; accepts NULL */

/* For the sampler. None of these waits for a lock. */
TaskHints *surveyor_task_hints(const Surveyor *surveyor); /* NULL until found; holds until stop */
void surveyor_notice_thread(Surveyor *surveyor);          /* a new one needs its name */
void surveyor_notice_tasks(Surveyor *surveyor);           /* after Running.needs_survey */
void surveyor_notice_no_sleep(Surveyor *surveyor);        /* no tick so far has seen one */
void surveyor_notice_sleeps(Surveyor *surveyor,
                            SleepNotices *notices);   /* empties them, if it can */
void surveyor_avoid_cpu(Surveyor *surveyor, int cpu); /* where the target runs; -1: unknown */
