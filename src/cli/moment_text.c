#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/moment.h"
#include "cli/say.h"

enum { INDENT = 4, DEEPEST_INDENT = 24 * INDENT };

typedef struct {
    const Moment *moment;
    const ProcessMoment *process;
    FrameList frames;
    FILE *out;
} Printer;

static void print_frame(const Printer *printer, FrameId id, int indent)
{
    const Symbols *symbols = printer->moment->symbols;
    const Frame *frame = symbols_frame(symbols, id);
    const Function *function = symbols_function(symbols, frame->function);
    fprintf(printer->out, "%*s", indent, "");
    if (function->kind == FRAME_PYTHON) {
        fputs("File \"", printer->out);
        print_text(symbols_string(symbols, function->file), printer->out);
        if (frame->line == NO_LINE)
            fputs("\", in ", printer->out);
        else
            fprintf(printer->out, "\", line %d, in ", frame->line);
    }
    print_text(symbols_string(symbols, function->name), printer->out);
    if (frame->opcode)
        fprintf(printer->out, " (%s)", symbols_string(symbols, frame->opcode));
    fputc('\n', printer->out);
}

static void print_frames(const Printer *printer, int indent)
{
    for (size_t at = 0; at < printer->frames.count; at++)
        print_frame(printer, printer->frames.items[at], indent);
    if (!printer->frames.count)
        fprintf(printer->out, "%*s(no Python frame)\n", indent, "");
}

static void print_name(const char *before, const char *name, FILE *out)
{
    fprintf(out, "%s\"", before);
    print_text(name, out);
    fputc('"', out);
}

static void print_thread(Printer *printer, const ThreadMoment *thread)
{
    FILE *out = printer->out;
    fprintf(out, "\nThread %" PRIu64, thread->thread->tid);
    if (thread->name[0])
        print_name(" ", thread->name, out);
    if (thread->thread->interpreter)
        fprintf(out, " in interpreter %u", thread->thread->interpreter);
    const char *separator = ": ";
    States known = printer->process->segment->capture.known_states;
    if (known & ~thread->states & STATE_ON_CPU && !(thread->states & STATE_WANTS_GIL)) {
        fputs(": idle", out);
        separator = ", ";
    }
    for (size_t at = 0; at < STATE_NAME_COUNT; at++) {
        if (thread->states & STATE_NAMES[at].state) {
            fprintf(out, "%s%s", separator, STATE_NAMES[at].words);
            separator = ", ";
        }
    }
    if (thread->task)
        print_name(" with task ", thread->task_name, out);
    fputc('\n', out);
    symbols_unwind(printer->moment->symbols, thread->stack, &printer->frames);
    print_frames(printer, INDENT);
}

static void print_task(Printer *printer, const Task *task, int indent, bool names_waiter)
{
    FILE *out = printer->out;
    const Census *census = printer->process->census;
    fprintf(out, "%*s", indent, "");
    print_name("Task ", census_name(census, task), out);
    if (moment_runner(printer->process, task))
        fputs(": running", out);
    else /* the census was taken a moment before the threads were read */
        fputs(task->flags & TASK_RUNNING ? ": ran a moment ago" : ": waiting", out);
    if (names_waiter && task->parent != NO_INDEX)
        print_name(", awaited by ", census_name(census, &census->tasks.items[task->parent]), out);
    if (task->flags & TASK_DEADLOCKED)
        fputs(", in a deadlock", out);
    if (task->flags & TASK_DEGRADED)
        fputs(", partly unreadable", out);
    fputc('\n', out);
    moment_task_frames(printer->moment, printer->process, task, &printer->frames);
    print_frames(printer, indent + INDENT);
}

typedef struct {
    uint32_t first_child, next_sibling; /* one more than an index; 0 for none */
    bool is_shown;
} Branch;

/* One more Branch than tasks: the last is the parent of the roots. */
static Branch *link_branches(const ProcessMoment *process, AsyncMode async)
{
    const Task *tasks = process->census->tasks.items;
    uint32_t count = (uint32_t)process->census->tasks.count;
    Branch *branches = alloc_zeroed(count + 1, sizeof *branches);
    for (uint32_t at = 0; at < count; at++)
        if (async == ASYNC_ALL || moment_runner(process, &tasks[at]))
            for (uint32_t up = at; up != NO_INDEX && !branches[up].is_shown; up = tasks[up].parent)
                branches[up].is_shown = true;
    for (uint32_t at = count; at-- > 0;) {
        Branch *parent = &branches[MIN(tasks[at].parent, count)];
        if (branches[at].is_shown) {
            branches[at].next_sibling = parent->first_child;
            parent->first_child = at + 1;
        }
    }
    return branches;
}

static void print_tree(Printer *printer, AsyncMode async)
{
    const Census *census = printer->process->census;
    Branch *branches = link_branches(printer->process, async);
    VEC(uint32_t) path = {0}; /* at each depth, the next to print */
    vec_push(&path, branches[census->tasks.count].first_child);
    while (path.count) {
        uint32_t next = *vec_last(&path);
        if (!next) {
            path.count--;
            continue;
        }
        int indent = (int)(path.count - 1) * INDENT;
        print_task(printer, &census->tasks.items[next - 1], MIN(indent, DEEPEST_INDENT),
                   indent > DEEPEST_INDENT);
        *vec_last(&path) = branches[next - 1].next_sibling;
        vec_push(&path, branches[next - 1].first_child);
    }
    vec_done(&path);
    free(branches);
}

static void print_tasks(Printer *printer, AsyncMode async)
{
    const Census *census = printer->process->census;
    if (!census || !census->tasks.count)
        return;
    fprintf(printer->out, "\n%s %s%s%s:\n", text_count(census->tasks.count).text,
            census->tasks.count == 1 ? "task" : "tasks",
            census->partial ? " (a partial census: there are more)" : "",
            async == ASYNC_OFF   ? ""
            : async == ASYNC_ALL ? ", each under the one that awaits it"
                                 : "; those that run, under those that await them");
    if (async != ASYNC_OFF)
        print_tree(printer, async);
    else
        for (size_t at = 0; at < census->tasks.count; at++)
            print_task(printer, &census->tasks.items[at], 0, true);
}

void moment_print_text(const Moment *moment, AsyncMode async, FILE *out)
{
    Printer printer = {.moment = moment, .out = out};
    for (size_t at = 0; at < moment->processes.count; at++) {
        printer.process = &moment->processes.items[at];
        const ProcessInfo *info = &printer.process->segment->process;
        fprintf(out, "%sProcess %d, Python %s: ", at ? "\n" : "", info->pid, info->version);
        print_text(info->command, out);
        fputs("\n(most recent call last)\n", out);
        for (size_t thread = 0; thread < printer.process->threads.count; thread++)
            print_thread(&printer, &printer.process->threads.items[thread]);
        print_tasks(&printer, async);
    }
    vec_done(&printer.frames);
}
