/* The page faults of some threads, each with a list that the thread keeps in its memory, as it was
 * at the fault. It takes Linux 5.15, and CAP_BPF and CAP_PERFMON. Only our descriptors keep its
 * eBPF program in the kernel. One PageFaults serves one of our threads. */
#pragma once

#include "base/error.h"
#include "target/memory.h"
#include "target/page_faults_shared.h"

typedef struct PageFaults PageFaults;

/* The record's nodes beyond `node_count` must not be read. */
typedef void FaultHandler(void *context, const FaultRecord *record);

PageFaults *page_faults_open(const FaultChain *chain, FaultHandler *handler, void *context,
                             Error *error);
void page_faults_close(PageFaults *faults); /* accepts NULL */

typedef struct {
    pid_t tid;
    Address start; /* where its list's first address is kept */
} FaultThread;

/* Watches these threads from now on, up to a limit, and no others. False when none can be. */
bool page_faults_watch(PageFaults *faults, const FaultThread *threads, size_t count, Error *error);

/* Hands over the records made since the last call. So many may be made before the next, and then
 * fewer pages are followed. */
void page_faults_drain(PageFaults *faults, uint32_t budget);

FaultControl *page_faults_control(PageFaults *faults); /* its `shift` may be raised */
