/* In place of page_faults.c, in a build without eBPF. Nothing but opening is ever reached. */
#include "target/page_faults.h"

PageFaults *page_faults_open(const FaultChain *chain, FaultHandler *handler, void *context,
                             Error *error)
{
    (void)chain, (void)handler, (void)context;
    error_set(error, "cannot follow page faults: this build has no kernel back end");
    return NULL;
}

void page_faults_close(PageFaults *faults)
{
    (void)faults;
}

bool page_faults_watch(PageFaults *faults, const FaultThread *threads, size_t count, Error *error)
{
    (void)faults, (void)threads, (void)count, (void)error;
    return false;
}

void page_faults_drain(PageFaults *faults, uint32_t budget)
{
    (void)faults, (void)budget;
}

FaultControl *page_faults_control(PageFaults *faults)
{
    (void)faults;
    return NULL;
}
