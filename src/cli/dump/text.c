#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/dump/folding.h"
#include "cli/dump/frames.h"
#include "cli/dump/print.h"
#include "cli/heap_report.h"
#include "cli/say.h"

enum { INDENT = 4, DEEPEST_INDENT = 24 * INDENT, MEMBERS_SHOWN = 12, LINE_WIDTH = 78 };

typedef struct {
    const Dump *dump;
    const ProcessDump *process;
    FramePrinter frames;
    DumpStack stack;
    Buffer line;
    FILE *out;
} Printer;

/* What a heading says of one thread or task. */
typedef struct {
    ThreadId tid; /* 0 for a task */
    const char *name;
    WaitId wait;
    int64_t waited_ns;
} Member;

typedef Member MemberOf(const Printer *printer, uint32_t index);

static Member thread_member(const Printer *printer, uint32_t index)
{
    const ThreadDump *thread = &printer->process->threads.items[index];
    const Samples *latest = &thread->latest;
    return (Member){latest->thread->tid, latest->thread_name, latest->wait, thread->waited_ns};
}

static Member task_member(const Printer *printer, uint32_t index)
{
    const Census *census = printer->process->census;
    const Task *task = &census->tasks.items[index];
    return (Member){0, census_name(census, task), task->wait, task->waited_ms * NS_PER_MS};
}

static void end_line(Printer *printer, int indent)
{
    fprintf(printer->out, "%*s", indent, "");
    print_text(buffer_text(&printer->line), printer->out);
    fputc('\n', printer->out);
    printer->line.count = 0;
}

static void add_name(Buffer *line, Member member)
{
    if (member.tid)
        buffer_format(line, "%" PRIu64 "%s", member.tid, *member.name ? " " : "");
    if (*member.name || !member.tid)
        buffer_format(line, "\"%s\"", member.name);
}

static void add_wait_details(Printer *printer, Member member)
{
    const ProcessDump *process = printer->process;
    WaitScope scope = {printer->dump->symbols, process->segment, process->census, !member.tid};
    wait_add_details(&printer->line, &scope, symbols_wait(scope.symbols, member.wait));
}

/* "stuck for at least 5 s on lock a, held by ..." Where the members of a fold wait for different
 * things, each is named beneath the heading. */
static void add_wait(Printer *printer, const Fold *fold, MemberOf *member_of)
{
    static const char *const VERBS[] = {
        [RANK_STUCK] = "stuck", [RANK_ACTIVE] = "waiting", [RANK_IDLE] = "idle"};
    const Symbols *symbols = printer->dump->symbols;
    Member first = member_of(printer, fold->members.items[0]);
    int64_t waited_ns = first.waited_ns;
    for (size_t at = 1; at < fold->members.count; at++)
        waited_ns = MIN(waited_ns, member_of(printer, fold->members.items[at]).waited_ns);
    buffer_add_text(&printer->line, VERBS[wait_rank(symbols, first.wait, waited_ns)]);
    if (waited_ns >= NS_PER_S)
        buffer_format(&printer->line, " for at least %s", text_duration(waited_ns).text);
    if (!first.wait || fold->waits_differ)
        return;
    buffer_add_text(&printer->line, " (");
    add_wait_details(printer, first);
    buffer_add_text(&printer->line, ")");
}

static void print_members(Printer *printer, const Fold *fold, MemberOf *member_of, int indent)
{
    Buffer *line = &printer->line;
    size_t count = fold->members.count;
    for (size_t at = 0; count > 1 && at < MIN(count, MEMBERS_SHOWN); at++) {
        Member member = member_of(printer, fold->members.items[at]);
        size_t width = (size_t)indent + line->count + strlen(member.name) + (member.tid ? 12 : 4);
        if (line->count && (fold->waits_differ || width > LINE_WIDTH))
            end_line(printer, indent);
        buffer_add_text(line, line->count ? " " : "");
        add_name(line, member);
        if (fold->waits_differ) {
            buffer_add_text(line, ": ");
            add_wait_details(printer, member);
        } else if (at + 1 < count) {
            buffer_add_text(line, ",");
        }
    }
    if (line->count)
        end_line(printer, indent);
    if (count > MEMBERS_SHOWN)
        fprintf(printer->out, "%*sand %s more\n", indent, "",
                text_count(count - MEMBERS_SHOWN).text);
}

static void print_threads(Printer *printer, const Fold *fold)
{
    Buffer *line = &printer->line;
    const ThreadDump *thread = &printer->process->threads.items[fold->members.items[0]];
    const Samples *latest = &thread->latest;
    if (fold->members.count > 1) {
        buffer_format(line, "%s threads", text_count(fold->members.count).text);
    } else {
        buffer_add_text(line, "Thread ");
        add_name(line, thread_member(printer, fold->members.items[0]));
    }
    if (latest->thread->interpreter == NO_INTERPRETER)
        buffer_add_text(line, ", which runs no Python");
    else if (latest->thread->interpreter)
        buffer_format(line, " in interpreter %u", latest->thread->interpreter);
    size_t name_end = line->count;
    States known = printer->process->segment->capture.known_states;
    if (latest->wait) {
        buffer_add_text(line, ": ");
        add_wait(printer, fold, thread_member);
    } else if (known & STATE_ON_CPU &&
               !(latest->states & (STATE_ON_CPU | STATE_WAITS_CPU | STATE_WANTS_GIL))) {
        buffer_add_text(line, ": idle");
    }
    for (const StateName *name = STATE_NAMES; name < STATE_NAMES + STATE_NAME_COUNT; name++)
        if (latest->states & name->state)
            buffer_format(line, "%s %s", line->count == name_end ? ":" : ",", name->words);
    if (latest->task)
        buffer_format(line, " with task \"%s\"", latest->task_name);
    fputc('\n', printer->out);
    end_line(printer, 0);
    print_members(printer, fold, thread_member, INDENT / 2);
    dump_thread_stack(printer->dump, printer->process, thread, &printer->stack);
    frames_print(&printer->frames, &printer->stack, INDENT);
}

static void print_tasks(Printer *printer, const Fold *fold, bool is_tree)
{
    Buffer *line = &printer->line;
    const Census *census = printer->process->census;
    const Task *task = &census->tasks.items[fold->members.items[0]];
    if (fold->members.count > 1)
        buffer_format(line, "%s tasks", text_count(fold->members.count).text);
    else
        buffer_format(line, "Task \"%s\"", census_name(census, task));
    if (task->runtime != TASKS_ASYNCIO)
        buffer_format(line, " (%s)", TASK_RUNTIME_NAMES[task->runtime]);
    buffer_add_text(line, ": ");
    if (dump_runner(printer->process, task))
        buffer_add_text(line, "running");
    else if (task->flags & TASK_RUNNING) /* the census came a moment before the threads */
        buffer_add_text(line, "ran a moment ago");
    else
        add_wait(printer, fold, task_member);
    int indent = (int)MIN(fold->depth * INDENT, DEEPEST_INDENT);
    if (task->parent != NO_INDEX && (!is_tree || fold->depth * INDENT > DEEPEST_INDENT))
        buffer_format(line, ", awaited by \"%s\"%s",
                      census_name(census, &census->tasks.items[task->parent]),
                      fold->parents_differ ? " or others" : "");
    uint32_t spawner = task->spawner ? census_find(census, task->spawner) : NO_INDEX;
    if (spawner != NO_INDEX && spawner != task->parent)
        buffer_format(line, "%s spawned by \"%s\"", fold->members.count > 1 ? ", the first" : ",",
                      census_name(census, &census->tasks.items[spawner]));
    buffer_add_text(line, task->flags & TASK_DEADLOCKED ? ", in a deadlock" : "");
    buffer_add_text(line, task->flags & TASK_DEGRADED ? ", partly unreadable" : "");
    if (is_tree && fold->members.count > 1 && task->flags & TASK_HAS_CHILD)
        buffer_add_text(line, "; each awaits the like of those below");
    end_line(printer, indent);
    print_members(printer, fold, task_member, indent + INDENT / 2);
    dump_task_stack(printer->dump, printer->process, task, &printer->stack);
    frames_print(&printer->frames, &printer->stack, indent + INDENT);
}

static void print_census(Printer *printer, AsyncMode async)
{
    const Census *census = printer->process->census;
    if (!census || !census->tasks.count)
        return;
    fprintf(printer->out, "\n%s %s%s%s:\n", text_count(census->tasks.count).text,
            census->tasks.count == 1 ? "task" : "tasks",
            census->partial ? " (a partial census: there are more)" : "",
            async == ASYNC_OFF   ? " in all"
            : async == ASYNC_ALL ? ", each under the one that awaits it"
                                 : "; those that run, under those that await them");
    Folds folds = fold_tasks(printer->dump, printer->process, async);
    for (size_t at = 0; at < folds.count; at++)
        print_tasks(printer, &folds.items[at], async != ASYNC_OFF);
    folds_done(&folds);
}

/* One that is of no single process stands under the first. */
static void print_findings(const Printer *printer)
{
    const Findings *findings = &printer->dump->findings;
    bool is_first = printer->process == printer->dump->processes.items;
    for (size_t at = 0; at < findings->list.count; at++) {
        const Finding *finding = &findings->list.items[at];
        int32_t pid = finding->process.pid;
        if (pid ? pid == printer->process->segment->process.pid : is_first)
            fprintf(printer->out, "Finding: %s\n", finding->sentence);
    }
}

static void print_process(Printer *printer, AsyncMode async)
{
    const ProcessDump *process = printer->process;
    const ProcessInfo *info = &process->segment->process;
    buffer_format(&printer->line, "Process %d, Python %s: %s", info->pid, info->version,
                  info->command);
    end_line(printer, 0);
    print_findings(printer);
    fputs("(most recent call last)\n", printer->out);
    Folds folds = fold_threads(printer->dump, process);
    for (size_t at = 0; at < folds.count; at++)
        print_threads(printer, &folds.items[at]);
    folds_done(&folds);
    print_census(printer, async);
    if (process->heap) {
        fputc('\n', printer->out);
        heap_report_print(process->heap, printer->out);
    }
}

void dump_print_text(const Dump *dump, Session *session, FILE *out)
{
    for (size_t at = 0; at < dump->processes.count; at++) {
        const ProcessDump *process = &dump->processes.items[at];
        Printer printer = {.dump = dump,
                           .process = process,
                           .frames = {session, &process->segment->process, out},
                           .out = out};
        fputs(at ? "\n" : "", out);
        print_process(&printer, session_options(session)->lens.async);
        frame_printer_done(&printer.frames);
        dump_stack_done(&printer.stack);
        vec_done(&printer.line);
    }
}
