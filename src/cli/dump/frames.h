/* Prints stacks as Python prints a traceback: each frame with its source line and its locals. */
#pragma once

#include <stdio.h>

#include "cli/dump/dump.h"
#include "export/source_text.h"
#include "session/session.h"

typedef struct {
    Buffer text;
    SourceLines lines; /* none when it cannot be read */
    bool is_changed;
} SourceFile;

/* Of one process. Set the first three members, and zero the rest. */
typedef struct {
    Session *session;
    const ProcessInfo *process;
    FILE *out;
    MAP(const char *, SourceFile) files;
    Buffer scratch;
} FramePrinter;

void frames_print(FramePrinter *printer, const DumpStack *stack, int indent);
void frame_printer_done(FramePrinter *printer);
