/* Usage: synthesise FROM_S TO_S >FILE
 *
 * Writes that part of a made-up recording: eight workers of a web server at 100 Hz, from midnight
 * UTC on 2027-01-15. Each is busy for about a third of the time. For two seconds from 03:12:00, all
 * of them spin in rebuild_cache. */
#include <stdio.h>

#include "record/writer.h"
#include "tests/unit/seeded.h"

enum { WORKERS = 8, FIRST_PID = 1000, TICKS = 100, HANDLERS = 12, LEAVES = 16 };
enum { BURST_S = (3 * 60 + 12) * 60, BURST_LENGTH_S = 2 };
#define TICK_NS (NS_PER_S / TICKS)
#define START_WALL_NS (INT64_C(1799971200) * NS_PER_S)
#define BUSY (STATE_ON_CPU | STATE_HOLDS_GIL)

typedef struct {
    Symbols *symbols;
    StackId idle, burst, leaves[HANDLERS][LEAVES];
    WaitId accepting, querying;
} Server;

static StackId call(Server *server, StackId caller, const char *file, const char *name, int line)
{
    Function function = {.name = symbols_intern_string(server->symbols, name), .first_line = 1};
    function.file = symbols_intern_string(server->symbols, file);
    FunctionId id = symbols_intern_function(server->symbols, function);
    return symbols_intern_stack(server->symbols, caller,
                                symbols_intern_line(server->symbols, id, line));
}

static StackId call_library(Server *server, StackId stack, const char *package, int first,
                            int depth)
{
    for (int level = first; level < first + depth; level++) {
        char *file =
            alloc_format("/srv/venv/lib/python3.13/site-packages/%s/part%d.py", package, level / 3);
        char *name = alloc_format("Layer%d.%s_step", level, package);
        stack = call(server, stack, file, name, 10 + level);
        free(file);
        free(name);
    }
    return stack;
}

static WaitId socket_wait(Server *server, const char *name, const char *on, uint16_t flags)
{
    Wait wait = {.kind = WAIT_SOCKET, .flags = flags};
    wait.call = symbols_intern_string(server->symbols, name);
    wait.on = symbols_intern_string(server->symbols, on);
    return symbols_intern_wait(server->symbols, wait);
}

static void make_stacks(Server *server)
{
    StackId worker = call_library(server, 0, "server", 0, 8);
    StackId dispatcher = call_library(server, worker, "framework", 0, 12);
    server->idle = call_library(server, worker, "server", 8, 2);
    server->burst = call(server, dispatcher, "/srv/shop/cache.py", "rebuild_cache", 7);
    for (int handler = 0; handler < HANDLERS; handler++) {
        char *name = alloc_format("handler_%d", handler);
        for (int leaf = 0; leaf < LEAVES; leaf++) {
            StackId own =
                call(server, dispatcher, "/srv/shop/views.py", name, 20 * handler + leaf / 4 + 2);
            server->leaves[handler][leaf] =
                call_library(server, own, "orm", leaf / 4, 2 + leaf % 4);
        }
        free(name);
    }
    server->accepting = socket_wait(server, "accept", "0.0.0.0:8000", WAIT_IDLE);
    server->querying = socket_wait(server, "recv", "10.0.0.5:5432", WAIT_IN_REQUEST);
}

static void add_run(Segment *segment, uint32_t *tick, uint64_t length, Run run)
{
    run.first_tick = *tick;
    run.tick_count = (uint32_t)MIN(length, TICKS - *tick);
    run.task = NO_INDEX;
    *tick += run.tick_count;
    if (run.tick_count)
        vec_push(&segment->runs, run);
}

static void add_requests(const Server *server, Segment *segment, uint64_t *seed)
{
    for (uint32_t tick = 0; tick < TICKS;) {
        add_run(segment, &tick, 1 + seeded_next(seed) % 20,
                (Run){.stack = server->idle, .wait = server->accepting});
        const StackId *leaves = server->leaves[seeded_next(seed) % HANDLERS];
        for (uint64_t steps = 2 + seeded_next(seed) % 4; steps; steps--)
            add_run(segment, &tick, 1,
                    (Run){.stack = leaves[1 + seeded_next(seed) % (LEAVES - 1)], .states = BUSY});
        add_run(segment, &tick, seeded_next(seed) % 4,
                (Run){.stack = leaves[0], .wait = server->querying});
    }
}

static Segment *make_second(const Server *server, int64_t second, int32_t pid)
{
    uint64_t seed = hash_word((uint64_t)second, (uint64_t)pid);
    Segment *segment = segment_new();
    segment->symbols = symbols_retain(server->symbols);
    segment->process = (ProcessInfo){.pid = pid,
                                     .parent_pid = 1,
                                     .started_wall_ns = START_WALL_NS,
                                     .version = "3.13.1",
                                     .command = "server shop.wsgi",
                                     .directory = "/srv/shop"};
    segment->capture =
        (CaptureInfo){.method = CAPTURE_KERNEL, .known_states = STATE_ALL, .interval_ns = TICK_NS};
    segment->start_ns = segment->end_ns = second * NS_PER_S;
    for (int tick = 1; tick <= TICKS; tick++) {
        int64_t jitter_ns = tick == TICKS ? 0 : (int64_t)(seeded_next(&seed) % 5000) * NS_PER_US;
        int64_t time_ns = segment->start_ns + tick * TICK_NS - jitter_ns;
        segment_add_tick(segment, time_ns, time_ns - segment->end_ns);
        segment->end_ns = time_ns;
    }
    vec_push(&segment->threads, (Thread){.tid = (ThreadId)pid,
                                         .name = segment_add_text(segment, "MainThread"),
                                         .is_main = true});
    if (second >= BURST_S && second < BURST_S + BURST_LENGTH_S)
        add_run(segment, &(uint32_t){0}, TICKS, (Run){.stack = server->burst, .states = BUSY});
    else
        add_requests(server, segment, &seed);
    segment->counters.of[COUNTER_TICKS] = segment->counters.of[COUNTER_SAMPLES] = TICKS;
    return segment;
}

static void flush(Buffer *bytes)
{
    fwrite(bytes->items, 1, bytes->count, stdout);
    bytes->count = 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    Server server = {.symbols = symbols_new(1 << 20)};
    make_stacks(&server);
    RunInfo run = {.start_wall_ns = START_WALL_NS,
                   .interval_ns = TICK_NS,
                   .pid = FIRST_PID,
                   .subprocesses = true};
    Buffer bytes = {0};
    Writer *writer = writer_start(&run, true, &bytes);
    for (int64_t second = strtol(argv[1], NULL, 10); second < strtol(argv[2], NULL, 10); second++) {
        for (int32_t pid = FIRST_PID; pid < FIRST_PID + WORKERS; pid++) {
            Segment *segment = make_second(&server, second, pid);
            writer_add(writer, segment, &bytes);
            segment_release(segment);
        }
        flush(&bytes);
    }
    writer_finish(writer, 0, &bytes);
    flush(&bytes);
    vec_done(&bytes);
    symbols_free(server.symbols);
    return fclose(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
