/* A census of the heap, for `dump --heap`, the closing summary and --stats. */
#pragma once

#include <cJSON.h>
#include <stdio.h>

#include "export/heap_lines.h"

void heap_report_print(const Inventory *heap, FILE *out);
cJSON *heap_report_json(const Inventory *heap);

/* Each process's last census and lines. */
void heap_report_print_run(const RunInventories *run, FILE *out);
cJSON *heap_report_run_json(const RunInventories *run);
