/* The other end of a Unix socket, which /proc does not give. */
#pragma once

#include "target/process.h"

/* Its inode; 0 when it has none yet, or when the process is in a network namespace that we may not
 * enter. */
uint64_t unix_peer_of(const Process *process, uint64_t inode);
