/* A Resolver in a child process, with limits on its time and memory. A binary that ends the child
 * is next asked for its own symbols alone, and after that for nothing. Use it from one thread at a
 * time. */
#pragma once

#include "native/binaries.h"
#include "native/resolver.h"

/* The child is this program again. main() calls resolver_process_main() if this is its argv[0]. */
#define RESOLVER_PROCESS_NAME "tachyon-top: symbols"
int resolver_process_main(void);

typedef struct ResolverProcess ResolverProcess;

ResolverProcess *resolver_process_new(void); /* the child starts when it is first needed */
void resolver_process_free(ResolverProcess *process);

/* As resolver_find(). The child is no more trusted than the files that it reads. */
void resolver_process_find(ResolverProcess *process, const Binary *binary, uint64_t address,
                           uint64_t function, Buffer *found);
