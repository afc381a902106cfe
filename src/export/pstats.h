/* What the command line needs to know of --pstats. */
#pragma once

/* The values of --sort, the default first, ending in NULL. */
extern const char *const PSTATS_SORTS[];
